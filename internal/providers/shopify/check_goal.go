package shopify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// goalAlias is the key under which a goal's check reads its records.
const goalAlias = "goal"

// goal is the state that a repeatable mutation asks for: that some records are gone, or that a field of one has
// a value. It cannot tell who brought that state about, so it is only for mutations that move no money.
type goal struct {
	ids          string // the path of the records' ids in the arguments
	field, value string // empty if the records are to be gone

	// The rest say how to rebuild the mutation's payload.
	deleted  string // its field that repeats the ids
	record   string // its field for a record that can still be read, which is also that record's query
	recordID string // the path of that record's id in the arguments
}

// gone is the goal of a delete whose payload repeats the ids.
func gone(ids, deleted string) goal { return goal{ids: ids, deleted: deleted} }

// goneFrom is the goal of a delete whose payload has the record that the deleted ones belonged to.
func goneFrom(record, recordID, ids string) goal {
	return goal{ids: ids, record: record, recordID: recordID}
}

// reaches is the goal of a mutation that puts one record into a state.
func reaches(record, id, field, value string) goal {
	return goal{ids: id, field: field, value: value, record: record, recordID: id}
}

// goalNote is what Judge needs to know of a goal.
type goalNote struct {
	IDs      []string `json:"ids"`
	Field    string   `json:"field,omitempty"`
	Value    string   `json:"value,omitempty"`
	RecordID string   `json:"record_id,omitempty"`
}

// plan attaches the goal to a write as its check. The write stays repeatable, and the check is read only if a
// repeat is refused. A mutation that runs as a job gets none, since its reply names a job that a read cannot find.
func (g goal) plan(write *provider.Plan, doc *document, m mutation) {
	ids := globalIDs(m.arguments.Get(g.ids))
	if len(ids) == 0 || len(ids) > maxInputList || len(ids) != len(m.arguments.Get(g.ids).Array()) || runsAsJob(m.arguments) {
		return
	}
	note := goalNote{IDs: ids, Field: g.field, Value: g.value}
	selected := "id"
	if g.field != "" {
		selected = fmt.Sprintf("... on %s { %s }", typeName(g.record), g.field)
	}
	l := lookup{proof: fmt.Sprintf("%s: nodes(ids: %s) { %s }", goalAlias, JSON(ids), selected), note: lookupNote{Goal: &note}}
	switch {
	case g.record != "":
		note.RecordID = m.arguments.Get(g.recordID).Str
		l.record, l.field = g.record, fmt.Sprintf("%s(id: %s)", g.record, JSON(note.RecordID))
	case strings.HasSuffix(g.deleted, "Ids"):
		l.known = map[string]string{g.deleted: string(JSON(ids))}
	default:
		l.known = map[string]string{g.deleted: string(JSON(ids[0]))}
	}
	l.plan(write, doc, m)
	write.Watch = false // A read by id does not lag, and a person's retry must send a repeatable write again.
}

// judgeGoal turns the reply to a goal's check into its answer.
func (n lookupNote) judgeGoal(reply gjson.Result, outcome *provider.Outcome) {
	records := reply.Get("data." + goalAlias).Array()
	// A record that could not be read is null too, so an error leaves the question open.
	if len(records) != len(n.Goal.IDs) || hasErrorAbout(reply, goalAlias) {
		if outcome.Verdict == provider.Applied {
			outcome.Verdict, outcome.Reason = provider.Unknown, "the reply lacks the records that were asked for"
		}
		return
	}
	for i, record := range records {
		if shortfall := n.Goal.shortfall(record); shortfall != "" {
			outcome.Verdict, outcome.Reason = provider.Absent, "its check found that "+n.Goal.IDs[i]+" "+shortfall
			return
		}
	}
	n.rebuild(reply, n.Goal.RecordID, outcome)
	if outcome.Verdict == provider.Applied {
		outcome.Reason = "its check found " + n.Goal.describe()
	}
}

// hasErrorAbout reports whether a reply has an error in one top-level field, or one that names no field.
func hasErrorAbout(reply gjson.Result, key string) bool {
	return slices.ContainsFunc(reply.Get("errors").Array(), func(e gjson.Result) bool {
		first := e.Get("path.0")
		return !first.Exists() || first.Str == key
	})
}

// shortfall says how a record differs from the goal, or returns "" if it does not.
func (g goalNote) shortfall(record gjson.Result) string {
	switch {
	case g.Field == "" && record.Type == gjson.Null:
		return ""
	case g.Field == "":
		return "is still there"
	case !record.Get(g.Field).Exists():
		return "cannot be seen"
	case record.Get(g.Field).String() != g.Value:
		return "has " + g.Field + ": " + record.Get(g.Field).String()
	}
	return ""
}

func (g goalNote) describe() string {
	switch {
	case g.Field != "":
		return "that " + g.IDs[0] + " has " + g.Field + ": " + g.Value
	case len(g.IDs) > 1:
		return fmt.Sprintf("that all %d records are gone", len(g.IDs))
	}
	return "that " + g.IDs[0] + " is gone"
}
