package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// maxFields bounds the fields that are counted, as a body may use ids for the names of its members.
	maxFields = 200
	// These bound what is printed of one event. --json gives more.
	printedDifferences = 20
	printedBody        = 300
)

// replayReport sums up the pages of a diff or a replay. Its size does not grow with the number of events.
type replayReport struct {
	Route  string    `json:"route"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	DryRun bool      `json:"dry_run"`

	Compared int            `json:"compared"`
	Changes  map[string]int `json:"changes"` // events, by their change
	Fields   map[string]int `json:"fields"`  // events, by a field in which they differ

	Replayed    int `json:"replayed"`
	Corrected   int `json:"corrected"`
	Left        int `json:"left"`
	DeadLetters int `json:"dead_letters"`
	Unfinished  int `json:"not_delivered_yet"`

	// Events is the first few of each change and remedy.
	Events    []api.ComparedEvent `json:"events"`
	NotListed int                 `json:"not_listed"`

	show   int
	listed map[string]int
}

var changesInOrder = []route.Change{route.Same, route.Changed, route.Added, route.Dropped, route.Fails, route.Unknown, route.Unfinished}

func newReplayReport(routeName string, f rangeFlags, isDryRun bool) *replayReport {
	r := &replayReport{
		Route: routeName, Since: f.Since, Until: f.Until, DryRun: isDryRun,
		Changes: map[string]int{}, Fields: map[string]int{}, Events: []api.ComparedEvent{}, show: f.show, listed: map[string]int{},
	}
	for _, change := range changesInOrder {
		r.Changes[string(change)] = 0
	}
	return r
}

var arrayIndex = regexp.MustCompile(`\[\d+\]`)

func (r *replayReport) add(events []api.ComparedEvent) {
	for _, e := range events {
		r.Compared++
		r.Changes[e.Change]++
		r.countFields(e)
		switch route.Remedy(e.Remedy) {
		case route.ReplayIt:
			r.Replayed++
		case route.CorrectIt:
			r.Corrected++
		}
		if e.Remedy == string(route.LeaveIt) || e.Partial {
			r.Left++
		}
		switch kind := fmt.Sprint(e.Change, e.Remedy, e.Partial); {
		case e.Change == string(route.Same) && e.Remedy != string(route.LeaveIt):
		case r.listed[kind] < r.show:
			r.listed[kind]++
			r.Events = append(r.Events, e)
		default:
			r.NotListed++
		}
	}
}

func (r *replayReport) countFields(e api.ComparedEvent) {
	if e.Change == string(route.Added) { // Every field of a new write differs, which says nothing about any of them.
		return
	}
	fields := map[string]bool{}
	for _, d := range e.Differences {
		fields[strings.TrimSpace(d.Step+" "+arrayIndex.ReplaceAllString(d.Field, "[]"))] = true
	}
	for field := range fields {
		if r.Fields[field] > 0 || len(r.Fields) < maxFields {
			r.Fields[field]++
		}
	}
}

// failure returns why the command is to exit with 1: a plan that would make dead letters, or a replay that has left work for a person.
func (r *replayReport) failure() (err error) {
	switch fails := r.Changes[string(route.Fails)]; {
	case r.DryRun && fails > 0:
		err = fmt.Errorf("the route would fail on %s", english.Count(fails, "event"))
	case !r.DryRun && r.Left > 0:
		err = fmt.Errorf("%s left for a person", english.Count(r.Left, "event"))
	}
	return errors.Join(err, deadLetters(r.DeadLetters))
}

func (r *replayReport) print() {
	for _, e := range r.Events {
		printCompared(e)
	}
	if r.NotListed > 0 {
		fmt.Printf("%s more not listed; --show lists more.\n\n", english.Number(r.NotListed))
	}
	if len(r.Fields) > 0 {
		t := newTable("FIELD", "EVENTS")
		for _, field := range slices.Sorted(maps.Keys(r.Fields)) {
			t.row(field, english.Number(r.Fields[field]))
		}
		t.Flush()
		fmt.Println()
	}
	var counts []string
	for _, change := range changesInOrder {
		if n := r.Changes[string(change)]; n > 0 {
			counts = append(counts, english.Number(n)+" "+string(change))
		}
	}
	if r.Compared == 0 {
		fmt.Println(printable("Route " + r.Route + " has no stored events in that range."))
		return
	}
	fmt.Println(printable(fmt.Sprintf("Compared %s of route %s: %s.", english.Count(r.Compared, "event"), r.Route, strings.Join(counts, ", "))))
	format := "Replayed %s, corrected %s and left %s for a person.\n"
	if r.DryRun {
		format = "Would replay %s, correct %s and leave %s for a person. Nothing was sent.\n"
	}
	fmt.Printf(format, english.Number(r.Replayed), english.Number(r.Corrected), english.Number(r.Left))
	if r.Unfinished > 0 {
		fmt.Println("Up to " + notDelivered(r.Unfinished, "write"))
	}
}

func printCompared(e api.ComparedEvent) {
	lines := []string{fmt.Sprintf("Event %s, %s %s: %s", e.Event, e.Topic, cmp.Or(e.Name, e.Resource), e.Change)}
	add := func(step, item, text string) {
		if place := stepName(api.Step{Step: step, Item: item}); place != "" {
			text = place + ": " + text
		}
		lines = append(lines, "  "+strings.ReplaceAll(text, "\n", " "))
	}
	shown := e.Differences[:min(len(e.Differences), printedDifferences)]
	for _, d := range shown {
		add(d.Step, d.Item, fmt.Sprintf("%s  %s -> %s", d.Field, cmp.Or(d.Old, "(none)"), cmp.Or(d.New, "(none)")))
	}
	if more := len(e.Differences) - len(shown) + e.MoreDifferences; more > 0 {
		add("", "", "and "+english.Count(more, "more difference"))
	}
	for _, c := range e.Corrections {
		verb := "correct with"
		if c.WriteID != "" {
			verb = "write " + c.WriteID + " is"
		}
		add(c.Step, c.Item, fmt.Sprintf("%s %s %s %s", verb, c.Request.Method, c.Request.Path, english.Shorten(printedBody, c.Request.Body)))
	}
	if e.Replay != "" {
		add("", "", "replayed as event "+e.Replay)
	}
	for _, note := range e.Notes {
		add("", "", note)
	}
	fmt.Println(printable(strings.Join(lines, "\n")) + "\n")
}
