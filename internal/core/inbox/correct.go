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
	"github.com/waybill/waybill/internal/lib/slicesx"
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
		draft, obstacle, err := cr.prepareCorrection(c, w)
		if err != nil {
			return nil, err
		}
		if draft == nil {
			c.note("%s%s", placePrefix(w.Place), obstacle)
		} else {
			planned = append(planned, &correction{comparedWrite: w, draft: draft})
		}
	}
	return planned, nil
}

// prepareCorrection returns the update of one record, or why that must not be made.
func (cr *comparer) prepareCorrection(c *comparison, w comparedWrite) (draft *outbox.Draft, obstacle string, err error) {
	if obstacle = w.obstacleInDifferences(); obstacle != "" {
		return nil, obstacle, nil
	}
	if obstacle, err = cr.obstacleInActions(w.sent); obstacle != "" || err != nil {
		return nil, obstacle, err
	}
	id, err := cr.recordID(c, w)
	if err != nil || gjson.ParseBytes(id).String() == "" { // Many APIs take an update with a null or empty id for a new record.
		return nil, "no update can name its record, which has no stored id or now has another identity", err
	}
	draft, invalid := cr.renderCorrection(c, w, id)
	switch {
	case invalid != nil:
		return nil, invalid.Error(), nil //nolint:nilerr // A faulty expression concerns only this event.
	case draft.IsRead():
		return nil, "its correct only reads", nil
	}
	if obstacle, err = cr.obstacleInLaterWrites(cr.reader, w.sent, draft.Plan().Request); obstacle != "" || err != nil {
		return nil, obstacle, err
	}
	return draft, "", nil
}

// renderCorrection makes the update of the record that has an id. An error is a fault in the route's correct.
func (cr *comparer) renderCorrection(c *comparison, w comparedWrite, id json.RawMessage) (*outbox.Draft, error) {
	before, after := w.sent.request.Body, w.Request.Body
	if w.IsMutation {
		before, after = []byte(gjson.GetBytes(before, "variables").Raw), []byte(gjson.GetBytes(after, "variables").Raw)
	}
	request, err := w.Correction.Render(flow.Corrected{ID: id, Input: c.input, Body: after, Changes: route.ChangedMembers(before, after)},
		cr.route.Variables(c.context), cr.router.graphQL[w.Target])
	if err != nil {
		return nil, err
	}
	request.Subject, request.Step = c.event.Resource, w.Request.Step
	// The count tells a return to an earlier mapping from a repeat. The digest keeps a restored database from using one key for two requests.
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s\n%s", request.Method, request.Path, request.Body))
	key := outbox.OwnKey("correction", strconv.Itoa(len(w.sent.corrections)+1), fmt.Sprintf("%.6x", digest), w.sent.Key)
	// It does not block as a dead letter, since the record is then no worse than it was.
	return cr.router.inbox.parts.Outbox.Prepare(outbox.Submission{
		Target: w.Target, Request: request, Key: key, OrderKey: c.event.OrderKey, Origin: cr.route.Origin(),
	})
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

// checkIsCurrent returns ErrConflict if the record's corrections are no longer those that the plan saw, or another write has updated it since.
func (cr *comparer) checkIsCurrent(r db.Reader, planned *correction) error {
	stored, err := loadCorrections(r, planned.sent.ID)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(stored, planned.sent.corrections, func(now, then storedCorrection) bool { return now.State == then.State }) {
		return usererr.New(usererr.ErrConflict, "its corrections have changed meanwhile; repeat the command")
	}
	obstacle, err := cr.obstacleInLaterWrites(r, planned.sent, planned.draft.Plan().Request)
	if obstacle != "" {
		return usererr.New(usererr.ErrConflict, "%s", obstacle)
	}
	return err
}

// storeCorrection queues an update, in place of any earlier one of the same record that has failed.
func (cr *comparer) storeCorrection(tx *db.Tx, c *comparison, planned *correction) error {
	out := cr.router.inbox.parts.Outbox
	for _, failed := range slicesx.Filter(planned.sent.corrections, func(e storedCorrection) bool { return e.State == outbox.Failed }) {
		if err := out.CancelDead(tx, failed.ID, outbox.Attribution{Actor: cr.route.Origin(), Note: "a new correction replaces it"}); err != nil {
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
