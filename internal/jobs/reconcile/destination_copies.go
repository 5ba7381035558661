package reconcile

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// Before a run sends a resource that a route has missed, it looks for it in a copy of the route's compare list. The
// copy is made only when it is first needed, so a run that finds no gap does not read the list for this.

// copyLife is how long a copy is used. People may still be keying records in, so a long or resumed run reads the list again.
const copyLife = time.Hour

// listCopies is the part of a checkpoint that describes a run's copies. Their records are in the table sightings.
type listCopies struct {
	ByRoute map[string]listCopy `json:"by_route,omitempty"`
	Begun   int                 `json:"begun,omitempty"`
	// Reading is the route whose copy is being made, if one is. The run's own stage waits meanwhile.
	Reading string `json:"reading,omitempty"`
}

// listCopy is one copy of a route's list.
type listCopy struct {
	Label    string        `json:"label"`    // what its records are stored under
	Settings string        `json:"settings"` // a digest of the config that it was made with
	Page     string        `json:"page,omitempty"`
	Progress rest.Progress `json:"progress,omitzero"`
	EndedAt  time.Time     `json:"ended_at,omitzero"`
	Keyless  int           `json:"keyless,omitempty"` // how many records have no value for compare.id
}

// copyNeededError ends a step that needs a copy of a route's list. The step is made again once that is there.
type copyNeededError struct{ destination *destination }

func (e copyNeededError) Error() string {
	return "the list of route " + e.destination.name + " has not been read"
}

func (d *destination) settingsDigest() string {
	return digest(shopify.JSON([]any{d.To, d.Compare, d.Remember}))
}

func (c *listCopies) begin(d *destination) {
	if c.ByRoute == nil {
		c.ByRoute = map[string]listCopy{}
	}
	c.Begun++
	c.Reading, c.ByRoute[d.name] = d.name, listCopy{Label: fmt.Sprint("copy ", c.Begun), Settings: d.settingsDigest()}
}

// copyPage is a step that adds one page to the copy that is being made.
func (x *examiner) copyPage(ctx context.Context) (progress run.Progress, err error) {
	name := x.copies.Reading
	d, at := x.job.destinationOf(name), x.copies.ByRoute[name]
	if d == nil || d.settingsDigest() != at.Settings {
		x.copies.Reading = ""
		return progress, nil
	}
	page, err := x.readListPage(ctx, d, &at.Page, &at.Progress, func(key string, record []byte) (string, []string) {
		var value []byte
		if d.remember != nil {
			value, _ = d.remember.First(record) // The record is then taken to have no id, which is reported if it matters.
		}
		return looseKey(key), []string{key, string(value)}
	})
	if err != nil {
		return progress, err
	}
	at.Keyless += page.keyless
	if page.isLast {
		x.copies.Reading, at.EndedAt = "", time.Now()
	}
	x.copies.ByRoute[name] = at
	progress.Commit = func(tx *db.Tx) error {
		_, err := page.save(tx, x.runID, at.Label)
		return err
	}
	return progress, nil
}

// copiedRecord is a record of a copy: its value for compare.id, and what the route would remember of it.
type copiedRecord struct{ key, remembered string }

// listedLike returns the destination's records whose keys are the given one, or differ from it only as typing does.
func (x *examiner) listedLike(ctx context.Context, d *destination, key string) (records []copiedRecord, err error) {
	at := x.copies.ByRoute[d.name]
	if at.Settings != d.settingsDigest() || time.Since(at.EndedAt) > copyLife {
		return nil, copyNeededError{d}
	}
	stored, err := listedFields(x.DB.Read(ctx), x.runID, at.Label, sightingKey(looseKey(key)))
	for _, fields := range stored {
		records = append(records, copiedRecord{key: fields[0], remembered: fields[1]})
	}
	return records, err
}

// looseKey drops what people type in different ways: letter case, spaces and signs such as #.
func looseKey(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}
