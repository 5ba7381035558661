package inbox

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// A correction is an ordinary write, with a row of the table corrections that holds the body which the record's first write
// should have had. Once the correction is done, that body stands for what was sent. The row is erased and removed with its event.

// storedCorrection is a row of corrections, with its write.
type storedCorrection struct {
	*outbox.Write
	body []byte
}

// loadCorrections returns the corrections of the record that a write made, oldest first.
func loadCorrections(r db.Reader, correctedID int64) ([]storedCorrection, error) {
	type row struct {
		writeID int64
		body    []byte
	}
	rows, err := db.All(r.Query(`SELECT write_id, body FROM corrections WHERE corrected_id = $1 ORDER BY write_id`, correctedID),
		func(c *row) []any { return []any{&c.writeID, &c.body} })
	if err != nil {
		return nil, fmt.Errorf("read the corrections of write %d: %w", correctedID, err)
	}
	corrections := make([]storedCorrection, len(rows))
	for i, c := range rows {
		corrections[i].body = c.body
		if corrections[i].Write, err = outbox.Load(r, c.writeID); err != nil {
			return nil, err
		}
	}
	return corrections, nil
}

// isInEffect reports whether a correction is done, or may yet be.
func (c storedCorrection) isInEffect() bool {
	return c.State != outbox.Failed && c.State != outbox.Cancelled
}

// newestInEffect returns the newest of some corrections that is in effect. It returns nil if there is none.
func newestInEffect(corrections []storedCorrection) *storedCorrection {
	inEffect := slicesx.Filter(corrections, storedCorrection.isInEffect)
	if len(inEffect) == 0 {
		return nil
	}
	return &inEffect[len(inEffect)-1]
}

// AsCorrected returns a write as its newest correction has left it: with that one's id, state, end and intended body.
// It returns a write that has no correction unchanged.
func (in *Inbox) AsCorrected(ctx context.Context, writeID int64) (*outbox.Record, error) {
	record, err := in.parts.Outbox.Get(ctx, writeID)
	if err != nil {
		return nil, err
	}
	corrections, err := loadCorrections(in.db.Read(ctx), writeID)
	if newest := newestInEffect(corrections); newest != nil {
		record.Write, record.Request.Body = *newest.Write, newest.body
	}
	return record, err
}

// correctionsOfEvents returns the event, the route and the write of each correction of some events' records.
func correctionsOfEvents(r db.Reader, eventIDs ...int64) ([]Delivery, error) {
	return findCorrections(r, `event_id = $1 ORDER BY write_id`, eventIDs)
}

// correctionsAmong is correctionsOfEvents for those of some writes that are corrections.
func correctionsAmong(r db.Reader, writeIDs ...int64) ([]Delivery, error) {
	return findCorrections(r, `write_id = $1`, writeIDs)
}

func findCorrections(r db.Reader, condition string, ids []int64) ([]Delivery, error) {
	found, err := db.All(r.QueryEach(`SELECT event_id, route, write_id FROM corrections WHERE `+condition, db.Values(ids)),
		func(d *Delivery) []any { return []any{&d.eventID, &d.Route, &d.WriteID} })
	if err != nil {
		return nil, fmt.Errorf("find corrections: %w", err)
	}
	return found, nil
}

// addCorrections gives each of an event's deliveries the writes that have corrected its records.
func addCorrections(r db.Reader, eventID int64, deliveries []Delivery) error {
	corrections, err := correctionsOfEvents(r, eventID)
	for i, d := range deliveries {
		for _, c := range slicesx.Filter(corrections, func(c Delivery) bool { return c.Route == d.Route }) {
			deliveries[i].CorrectionIDs = append(deliveries[i].CorrectionIDs, c.WriteID)
		}
	}
	return err
}
