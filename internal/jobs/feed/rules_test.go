package feed

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/jq"
)

// friday is noon on a Friday.
var friday = time.Date(2026, time.January, 9, 12, 0, 0, 0, time.UTC)

func every(interval time.Duration) config.Schedule {
	return config.Schedule{Every: config.Duration{Duration: interval}}
}

func TestEarlierRunsDecideWhetherDataIsRun(t *testing.T) {
	ran := func(id int64, state run.State, digest string) *run.Run {
		input, _ := json.Marshal(api.SyncOptions{Feed: &api.FeedFile{Digest: digest, SavedAt: friday}})
		return &run.Run{ID: id, State: state, Input: input}
	}
	done, held := ran(1, run.Done, "a"), ran(2, run.Held, "b")
	for _, c := range []struct {
		name     string
		past     history
		digest   string
		age      time.Duration
		isByHand bool
		want     string
	}{
		{name: "the first", digest: "a", want: "a new run"},
		{name: "changed", past: history{last: done, applied: done}, digest: "b", want: "a new run"},
		{name: "unchanged", past: history{last: done, applied: done}, digest: "a", want: "has not changed since run 1"},
		{name: "conflicts are left", past: history{last: done, applied: done, hasWorkLeft: true}, digest: "a", want: "a new run"},
		{name: "failed", past: history{last: ran(1, run.Failed, "a")}, digest: "a", want: "a new run"},
		{name: "cancelled", past: history{last: ran(1, run.Cancelled, "a")}, digest: "a", want: "which was cancelled"},
		{name: "undone, with conflicts", past: history{last: done, applied: done, undone: done, hasWorkLeft: true}, digest: "a", want: "which was undone"},
		{name: "undone, before a held one", past: history{last: held, applied: done, undone: done}, digest: "a", want: "which was undone"},
		{name: "held", past: history{last: held, applied: done, isOutdated: true}, digest: "b", want: "follow run 2"},
		{name: "held and outdated, by hand", past: history{last: held, applied: done, isOutdated: true}, digest: "b", isByHand: true, want: "a new run"},
		{name: "the good one again", past: history{last: held, applied: done}, digest: "a", age: time.Hour, want: "a new run"},
		{name: "older", past: history{last: done, applied: done}, digest: "c", age: time.Second, want: "older than the file that run 1 applied"},
	} {
		result, err := c.past.decide(&snapshot{digest: c.digest, savedAt: friday.Add(-c.age)}, c.isByHand)
		got := result.reason
		switch {
		case err != nil:
			got = err.Error()
		case result.runID != 0:
			got = fmt.Sprint("follow run ", result.runID)
		case got == "":
			got = "a new run"
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAFeedIsDueByItsLastCheck(t *testing.T) {
	nightly := config.Schedule{Cron: "0 2 * * *"}
	for _, c := range []struct {
		name     string
		schedule config.Schedule
		state    state
		want     time.Duration // after friday
	}{
		{"a new interval", every(time.Hour), state{}, 0},
		{"a new cron line", nightly, state{}, 14 * time.Hour},
		{"after a check", every(time.Hour), state{checkedAt: friday.Add(time.Minute)}, 61 * time.Minute},
		{"a retry", nightly, state{checkedAt: friday, retryAt: friday.Add(time.Minute)}, time.Minute},
		{"a retry that is later than the schedule", every(time.Minute), state{checkedAt: friday, retryAt: friday.Add(time.Hour)}, time.Minute},
	} {
		c.state.startedAt = friday
		if got := c.state.dueAt(c.schedule).Sub(friday); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestACheckFindsTheSourcesFault(t *testing.T) {
	often, weekdays, growing := every(5*time.Minute), config.Schedule{Cron: "0 13 * * 1-5"}, &unsettledError{name: "stock.csv"}
	heard := state{savedAt: friday, changedAt: friday}
	for _, c := range []struct {
		name        string
		schedule    config.Schedule
		silentAfter time.Duration
		state       state
		failure     error
		after       time.Duration
		want        string
	}{
		{name: "an hour", schedule: often, state: heard, after: time.Hour},
		{name: "over an hour", schedule: often, state: heard, after: 65 * time.Minute, want: stateSilent},
		{name: "never a file", schedule: often, state: state{startedAt: friday}, after: 65 * time.Minute, want: stateSilent},
		{name: "a daily file", schedule: often, silentAfter: 26 * time.Hour, state: heard, after: 25 * time.Hour},
		{name: "a weekend", schedule: weekdays, state: heard, after: 72 * time.Hour},
		{name: "nothing on Monday", schedule: weekdays, state: heard, after: 73 * time.Hour, want: stateSilent},
		{name: "no schedule", state: heard, after: 1000 * time.Hour},
		{name: "saved again and again", schedule: often, state: state{savedAt: friday, changedAt: friday.Add(-101 * time.Hour)}, want: stateStale},
		{name: "a new file after downtime", schedule: often, state: heard, failure: growing, after: 5 * time.Hour},
		{name: "a file that never settles", schedule: often, state: state{growingSince: friday}, failure: growing, after: 65 * time.Minute, want: stateFailed},
		{name: "unreadable", schedule: often, state: heard, failure: errors.New("it is empty"), want: stateFailed},
	} {
		feed := &config.Feed{Schedule: c.schedule, SilentAfter: config.Duration{Duration: c.silentAfter}, StaleAfter: config.Duration{Duration: 100 * time.Hour}}
		c.state.recordFault(feed, c.failure, friday.Add(c.after))
		if c.state.fault != c.want {
			t.Errorf("%s: got %q (%s), want %q", c.name, c.state.fault, c.state.problem, c.want)
		}
	}
}

func TestRecordsBecomeATable(t *testing.T) {
	rows, err := jq.Compile(".[]")
	if err != nil {
		t.Fatal(err)
	}
	for record, want := range map[string]string{
		`[{"SKU":9007199254740993,"Price":19.90},null,{"Price":null,"SKU":"a,\"b\""}]`: "Price,SKU\n19.90,9007199254740993\n,\"a,\"\"b\"\"\"\n",
		`[{"SKU":"a","Published":false}]`:                                              "Published,SKU\nfalse,a\n",
		`[{"SKU":"a"},{"SKU":"b","Price":1}]`:                                          "give every row the same keys",
		`[{"Tags":["a"]}]`:                                                             "Tags is a list or an object",
		`["a"]`:                                                                        "have it give an object",
	} {
		table := newTable(rows)
		err := table.add([]byte(record))
		if got := table.text.String(); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q and %v, want %q", record, got, err, want)
		}
	}
}

func TestAFeedsMistakeIsNamed(t *testing.T) {
	const targets = `token = "t"
		targets.shop = { kind = "shopify", url = "https://a.myshopify.com", access_token = "t" }
		targets.erp = { kind = "rest", url = "https://erp.example.com" }
		feeds.stock = `
	for keys, want := range map[string]string{
		`folder = "d", min_rows = 500, max_zeroed = false, options = { quantity = "On hand", max_change = "10 %" }`: "",
		`every = "5m"`:               "give one source",
		`folder = "d", from = "erp"`: "give one source",
		`folder = "sftp://host/d"`:   "a folder on this machine",
		`folder = "d" }
		feeds.products = { folder = "./d/", files = "p*"`: "feeds.stock.files",
		`folder = "d", row = "."`:                        "go with from",
		`folder = "d", files = "["`:                      "feeds.stock.files",
		`folder = "d", to = "erp"`:                       "feeds.stock.to",
		`folder = "d", sync = "prices"`:                  `"products" for prices`,
		`folder = "d", min_rows = 0.9`:                   "the fewest rows",
		`folder = "d", options = { prune = true }`:       `only sync = "products"`,
		`from = "shop", path = "/"`:                      "feeds.stock.from",
		`from = "erp", path = "/", items = ".[]"`:        "feeds.stock.row",
		`from = "erp", path = "/", row = "{"`:            "feeds.stock: row:",
		`from = "erp", path = "/", transform = "$since"`: "$since",
	} {
		cfg, err := config.Parse([]byte(targets + "{" + keys + "}"))
		if err == nil {
			err = Check(cfg)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
