package inbox

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/usererr"
)

// A once route never sends a resource twice. A record that it has mapped wrongly is mended by an update,
// which the key correct describes and which names the record by the id that the destination gave it.

// correction is an update that is ready to be stored.
type correction struct {
	comparedWrite
	draft   *outbox.Draft
	writeID int64 // once it is stored
}

// planCorrections returns an update for each of an event's records that differs and can be updated. It notes why any other cannot.
func (cr *comparer) planCorrections(c *comparison) (planned []*correction, err error) {
	if c.hasOldInput {
		c.note("the stored input may lack fields that fetch now selects; add --read to correct it")
		return nil, nil
	}
	for _, w := range c.writes {
		obstacle, err := cr.obstacleTo(w)
		if err != nil {
			return nil, err
		}
		var draft *outbox.Draft
		if obstacle == "" {
			if draft, obstacle, err = cr.prepareCorrection(c, w); err != nil {
				return nil, err
			}
		}
		if draft == nil {
			c.note("%s%s", placePrefix(w.Place), obstacle)
		} else {
			planned = append(planned, &correction{comparedWrite: w, draft: draft})
		}
	}
	return planned, nil
}

// obstacleTo returns why a write's record must not be corrected, or "".
func (cr *comparer) obstacleTo(w comparedWrite) (string, error) {
	switch {
	case w.sent == nil:
		return "it made no write then, and a correction makes no record", nil
	case w.Request == nil:
		return fmt.Sprintf("it would not make write %d now, and Waybill removes nothing", w.sent.ID), nil
	case w.Target != w.sent.Target:
		return fmt.Sprintf("its record is in %s, and it now writes to %s", w.sent.Target, w.Target), nil
	case !slices.ContainsFunc(w.differences, route.Difference.IsInBody):
		return "only its address or headers differ, and a correction changes only a record's fields", nil
	case w.Correction == nil:
		return "it has no correct, to say how its record is updated", nil
	}
	record, err := cr.router.inbox.parts.Outbox.Get(cr.ctx, w.sent.ID)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(record.Actions, outbox.Action.IsEdit) {
		return fmt.Sprintf("a person edited write %d, and a correction would undo that", w.sent.ID), nil
	}
	return "", nil
}

// prepareCorrection returns the update of one record, or why none can be made.
func (cr *comparer) prepareCorrection(c *comparison, w comparedWrite) (draft *outbox.Draft, obstacle string, err error) {
	id, err := cr.recordID(c, w)
	if err != nil || id == nil {
		return nil, "no update can name its record, which has no stored id or now has another identity", err
	}
	before, after := w.sent.request.Body, w.Request.Body
	if w.IsMutation {
		before, after = []byte(gjson.GetBytes(before, "variables").Raw), []byte(gjson.GetBytes(after, "variables").Raw)
	}
	request, invalid := w.Correction.Render(flow.Corrected{ID: id, Input: c.input, Body: after, Changes: route.ChangedMembers(before, after)},
		cr.route.Variables(c.context), cr.router.graphQL[w.Target])
	if invalid == nil {
		request.Subject, request.Step = c.event.Resource, w.Request.Step
		// The count tells a return to an earlier mapping from a repeat. The digest keeps a restored database from using one key for two requests.
		digest := sha256.Sum256(fmt.Appendf(nil, "%s %s\n%s", request.Method, request.Path, request.Body))
		key := outbox.OwnKey("correction", strconv.Itoa(len(w.sent.corrections)+1), fmt.Sprintf("%.6x", digest), w.sent.Key)
		// It does not block as a dead letter, since the record is then no worse than it was.
		draft, invalid = cr.router.inbox.parts.Outbox.Prepare(outbox.Submission{
			Target: w.Target, Request: request, Key: key, OrderKey: c.event.OrderKey, Origin: cr.route.Origin(),
		})
	}
	switch {
	case invalid != nil:
		return nil, invalid.Error(), nil //nolint:nilerr // A faulty expression concerns only this event.
	case draft.IsRead():
		return nil, "its correct only reads", nil
	}
	return draft, "", nil
}

// recordID returns the destination's id for a write's record, or nil.
func (cr *comparer) recordID(c *comparison, w comparedWrite) (json.RawMessage, error) {
	switch {
	case len(cr.route.Steps) > 0:
		return w.Record, nil
	case c.state.Remembered != "":
		return json.RawMessage(c.state.Remembered), nil
	case cr.route.Flow != nil:
		return w.Record, nil
	}
	// The route may have gained its remember only now.
	reply, err := cr.router.inbox.parts.Outbox.Reply(cr.ctx, w.sent.ID)
	if err != nil || reply == nil {
		return nil, err
	}
	id, _ := cr.route.ValueToRemember(reply.Body) // The caller says that there is no id.
	return id, nil
}

// checkIsCurrent returns ErrConflict if the record's corrections are no longer those that the plan saw.
func (c *correction) checkIsCurrent(r db.Reader) error {
	stored, err := loadCorrections(r, c.sent.ID)
	if err == nil && !slices.EqualFunc(stored, c.sent.corrections, func(now, then storedCorrection) bool { return now.State == then.State }) {
		return usererr.New(usererr.ErrConflict, "its corrections have changed meanwhile; repeat the command")
	}
	return err
}

// storeCorrection queues an update, in place of any earlier one of the same record that has failed.
func (cr *comparer) storeCorrection(tx *db.Tx, c *comparison, planned *correction) error {
	out := cr.router.inbox.parts.Outbox
	for _, failed := range filter(planned.sent.corrections, func(e storedCorrection) bool { return e.State == outbox.Failed }) {
		if err := out.CancelDead(tx, failed.ID, outbox.Decision{Actor: cr.route.Origin(), Note: "a new correction replaces it"}); err != nil {
			return err
		}
	}
	ids, err := out.EnsureAll(tx, []*outbox.Draft{planned.draft})
	if err != nil {
		return err
	}
	planned.writeID = ids[0]
	err = tx.Exec(`INSERT INTO corrections (write_id, corrected_id, event_id, route, body) VALUES ($1, $2, $3, $4, $5)`,
		planned.writeID, planned.sent.ID, c.event.ID, cr.route.ID, planned.Request.Body)
	if err != nil {
		return fmt.Errorf("store the correction of write %d: %w", planned.sent.ID, err)
	}
	return cr.router.passFollowUps(tx, cr.route, planned.Target, c.event.OrderKey)
}
