package reconcile

import (
	"context"
	"errors"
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
	ReadAt   time.Time     `json:"read_at,omitzero"`   // when its latest page was read
	Failure  string        `json:"failure,omitempty"`  // why the list could not be read to its end
	HasKeys  bool          `json:"has_keys,omitempty"` // some record has a value for compare.id
	Keyless  int           `json:"keyless,omitempty"`  // how many records have no value for compare.id
}

func (c listCopy) isStale() bool { return time.Since(c.ReadAt) > copyLife }

// copyNeededError ends an iteration that needs a copy of a route's list. The iteration is made again once that is there.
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

// copyPage adds one page to the copy that is being made. It runs instead of the current stage until the copy is complete.
func (x *examiner) copyPage(ctx context.Context) (progress run.Progress, err error) {
	name := x.copies.Reading
	d, at := x.job.destinationOf(name), x.copies.ByRoute[name]
	// A copy that was interrupted for long is dropped too, since its first pages lack what has been keyed in meanwhile.
	if d == nil || d.settingsDigest() != at.Settings || !at.ReadAt.IsZero() && at.isStale() {
		x.copies.Reading = ""
		delete(x.copies.ByRoute, name)
		return progress, nil
	}
	page, err := x.readListPage(ctx, d, &at.Page, &at.Progress, func(key string, record []byte) (string, []string) {
		var value []byte
		if d.remember != nil {
			value, _ = d.remember.First(record) // The record is then taken to have no id, which is reported if it matters.
		}
		return looseKey(key), []string{key, string(value)}
	})
	if errors.Is(ctx.Err(), context.Canceled) {
		return progress, ctx.Err()
	}
	if err != nil {
		return progress, x.giveUpCopy(name, err)
	}
	at.ReadAt, at.Keyless, at.HasKeys = time.Now(), at.Keyless+page.keyless, at.HasKeys || len(page.records) > 0
	if page.isLast {
		x.copies.Reading = ""
	}
	x.copies.ByRoute[name] = at
	progress.Commit = func(tx *db.Tx) error {
		_, err := page.save(tx, x.runID, at.Label)
		if errors.Is(err, errRepeatedPage) {
			return x.giveUpCopy(name, err)
		}
		return err
	}
	return progress, nil
}

// giveUpCopy records that a route's list cannot be read, or returns that failure if the run is not to go on without the list.
func (x *examiner) giveUpCopy(name string, failure error) error {
	if !x.toleratesUnreadableList {
		return failure
	}
	at := x.copies.ByRoute[name]
	at.ReadAt, at.Failure = time.Now(), explainTimeout(failure).Error()
	x.copies.Reading, x.copies.ByRoute[name] = "", at
	return nil
}

// copiedRecord is a record of a copy: its value for compare.id, and what the route would remember of it.
type copiedRecord struct{ key, remembered string }

// listedLike returns the destination's records whose keys are the given one, or differ from it only as typing does.
func (x *examiner) listedLike(ctx context.Context, at listCopy, key string) (records []copiedRecord, err error) {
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
