package stock

import (
	"cmp"
	"testing"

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
