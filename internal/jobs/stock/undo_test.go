package stock

import (
	"cmp"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/jobs/run"
)

func TestAnUndoWeighsTheShopAndTheLastChange(t *testing.T) {
	const undone = 7 // the run that set the quantity from 20 to 200
	for name, c := range map[string]struct {
		shop      int
		changedBy int64
		rule      string
		inDoubt   bool
		want      run.Result
		sends     int
	}{
		"as the run left it":                 {shop: 200, want: run.Updated, sends: 20},
		"sold since":                         {shop: 197, want: run.Conflict},
		"sold since, as a delta":             {shop: 197, rule: delta, want: run.Updated, sends: 17},
		"a delta that leaves less than none": {shop: 100, rule: delta, want: run.Refused},
		"put back by hand":                   {shop: 20, rule: delta, want: run.Unchanged},
		"undone before":                      {shop: 200, changedBy: 3, rule: delta, want: run.Unchanged},
		"set by a later run":                 {shop: 200, changedBy: 9, rule: delta, want: run.Conflict},
		"with a write in doubt":              {shop: 197, inDoubt: true, rule: delta, want: run.InDoubt},
	} {
		reversal := task{
			Undoes: &sentChange{From: 20, To: 200, Known: 20, ChangedBy: 3}, Shop: &level{Quantity: c.shop},
			Base: baseline{ChangedBy: cmp.Or(c.changedBy, undone)}, row: &run.Row{Result: run.Updated},
		}
		if c.inDoubt {
			reversal.Base.Unconfirmed = &unconfirmedChange{}
		}
		policy{QuantityName: onHand, OnConflict: cmp.Or(c.rule, skip)}.decideUndoFirst(&reversal, undone)
		if reversal.row.Result != c.want || reversal.To != c.sends {
			t.Errorf("%s: it is %s and sends %d, want %s and %d", name, reversal.row.Result, reversal.To, c.want, c.sends)
		}
	}
}

func TestAnUndoRaisesOnlyALevelThatIsUntouched(t *testing.T) {
	setAt := time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		from, to  int
		updatedAt string
		rule      string
		want      run.Result
	}{
		"untouched":                     {3, 0, "2027-01-05T11:59:59Z", skip, run.Updated},
		"dated by a clock that is fast": {3, 0, "2027-01-05T12:00:05Z", skip, run.Updated},
		"updated since":                 {3, 0, "2027-01-05T12:00:06Z", skip, run.Conflict},
		"with no time":                  {3, 0, "", skip, run.Conflict},
		"updated since, as a delta":     {3, 0, "2027-01-05T13:00:00Z", delta, run.Updated},
		"updated since, to be lowered":  {3, 30, "2027-01-05T13:00:00Z", skip, run.Updated},
	} {
		reversal := task{
			Undoes: &sentChange{From: c.from, To: c.to}, Shop: &level{Quantity: c.to, UpdatedAt: c.updatedAt},
			Base: baseline{SetAt: setAt}, row: &run.Row{Result: run.Updated},
		}
		policy{OnConflict: c.rule}.decideUndo(&reversal)
		if reversal.row.Result != c.want {
			t.Errorf("%s: it is %s, want %s", name, reversal.row.Result, c.want)
		}
	}
}
