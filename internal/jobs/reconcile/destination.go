package reconcile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/jq"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

var bareField = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

// destination is a route's list endpoint. Its expressions are run both on what
// the route sent and on what the list holds.
type destination struct {
	*config.Route
	name    string
	id      *jq.Expr
	fields  []*jq.Expr
	listing *rest.Listing
	// remember runs on a listed record that is to be adopted. It is nil if the route remembers nothing.
	remember *jq.Expr
}

func newDestination(name string, route *config.Route) (d *destination, err error) {
	compile := func(field string) *jq.Expr {
		if bareField.MatchString(field) {
			field = "." + field
		}
		expr, failure := route.Definitions.Compile("[" + field + "]") // the list tells a result of false from no result
		err = errors.Join(err, failure)
		return expr
	}
	d = &destination{Route: route, name: name, id: compile(route.Compare.ID)}
	for _, field := range route.Compare.Fields {
		d.fields = append(d.fields, compile(field))
	}
	if remember := cmp.Or(route.Compare.Remember, route.Remember); remember != "" {
		var failure error
		d.remember, failure = route.Definitions.Compile(remember)
		err = errors.Join(err, failure)
	}
	listing, failure := rest.CompileListing(route.Compare.Listing, route.Definitions)
	d.listing = listing
	return d, errors.Join(err, failure)
}

// key returns what identifies a record, or "" if it has nothing that does.
func (d *destination) key(record []byte) string {
	found, _ := d.id.First(record)
	id := gjson.GetBytes(found, "0")
	if id.Type == gjson.Number {
		return id.Raw
	}
	return id.Str
}

// digests returns a hash of each of a record's compared values, so that the values need not be stored. An amount
// has the same hash as text or as a number, and with or without trailing zeros.
func (d *destination) digests(record []byte) (digests []string) {
	for _, field := range d.fields {
		values, _ := field.First(record)
		if only := gjson.ParseBytes(values).Array(); len(only) == 1 {
			if amount, ok := jq.ParseDecimal(cmp.Or(only[0].Str, only[0].Raw)); ok {
				values = []byte(amount.String())
			}
		}
		digests = append(digests, digest(values))
	}
	return digests
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text))[:32] }

// nextDestination moves on to the next route that has a list to compare with, or to the end.
func (rc *reconciliation) nextDestination() {
	i := slices.IndexFunc(rc.destinations, func(d *destination) bool { return d.name > rc.Route })
	if i < 0 {
		rc.enter(stageFinish)
		return
	}
	rc.enter(stageListDestination)
	rc.Route, rc.Page, rc.ListedAt = rc.destinations[i].name, "", time.Now()
	rc.Listed = rest.Progress{}
}

// destination returns the destination of the checkpoint's route. If that route has left the config, it moves on to
// the next route and returns nil.
func (rc *reconciliation) destination() *destination {
	d := rc.destinationOf(rc.Route)
	if d == nil {
		rc.nextDestination()
	}
	return d
}

// destinationOf returns a route's destination, or nil if the route has no compare.
func (j *job) destinationOf(route string) *destination {
	if i := slices.IndexFunc(j.destinations, func(d *destination) bool { return d.name == route }); i >= 0 {
		return j.destinations[i]
	}
	return nil
}

// listDestination is the stage that stores the destination's records, a page at a time.
func (rc *reconciliation) listDestination(ctx context.Context) error {
	d := rc.destination()
	if d == nil {
		return nil
	}
	page, err := rc.readListPage(ctx, d, &rc.Page, &rc.Listed, func(key string, record []byte) (string, []string) { return key, d.digests(record) })
	if err != nil {
		return err
	}
	if page.isLast {
		rc.enter(stageCompareDestination)
	}
	rc.onCommit(func(tx *db.Tx) error {
		added, err := page.save(tx, rc.runID, d.name)
		rc.ComparedThere += added
		return err
	})
	return nil
}

// compareDestination is the stage that compares what the route has sent with the destination's records, a batch at
// a time.
func (rc *reconciliation) compareDestination(ctx context.Context) error {
	d := rc.destination()
	if d == nil {
		return nil
	}
	batch, err := rc.Inbox.SentAfter(ctx, d.name, rc.After, shopify.PageSize)
	if err != nil {
		return fmt.Errorf("read what route %s has sent: %w", d.name, err)
	}
	if len(batch) == 0 {
		rc.nextDestination()
		return rc.findOtherDuplicates(ctx, d)
	}
	rc.After = batch[len(batch)-1].Resource
	for _, sent := range batch {
		if err := rc.compareSent(ctx, d, sent); err != nil {
			return fmt.Errorf("compare %s with the list of route %s: %w", sent.Resource, d.name, err)
		}
	}
	return nil
}

func (rc *reconciliation) compareSent(ctx context.Context, d *destination, sent inbox.Sent) error {
	w, err := rc.Inbox.AsCorrected(ctx, sent.WriteID)
	// Only a write that was done before the list was read, and whose request has not been erased, can be compared.
	if err != nil || w.State != outbox.Done || w.EndedAt.After(rc.ListedAt) || w.Request.Method == "" {
		return err
	}
	key := sightingKey(cmp.Or(d.key(w.Request.Body), shopify.Number(sent.Resource)))
	copies, err := listedFields(rc.DB.Read(ctx), rc.runID, d.name, key)
	if err != nil {
		return err
	}

	f := Finding{Resource: sent.Resource, Route: d.name, Status: Open}
	switch differing := d.differences(w.Request.Body, copies); {
	case len(copies) > 1:
		f.Kind, f.Detail = ThereTwice, fmt.Sprintf("the destination has it %d times; remove the extra there", len(copies))
		rc.addFinding(f, nil)
		rc.onCommit(func(tx *db.Tx) error {
			return tx.Exec(`DELETE FROM sightings WHERE run_id = $1 AND route = $2 AND key = $3`, rc.runID, d.name, key)
		})
	case len(copies) == 0:
		f.Kind, f.Detail = AbsentThere, fmt.Sprintf("write %d delivered it, and the destination lists no record whose %s is %s", w.ID, d.Compare.ID, key)
		return rc.resend(ctx, d, sent, f)
	case len(differing) > 0:
		f.Kind, f.Detail = DiffersThere, fmt.Sprintf("it differs from write %d in %s", w.ID, strings.Join(differing, ", "))
		return rc.resend(ctx, d, sent, f)
	}
	return nil
}

func (d *destination) differences(sent []byte, copies [][]string) (fields []string) {
	for i, want := range d.digests(sent) {
		if len(copies) == 1 && i < len(copies[0]) && copies[0][i] != want {
			fields = append(fields, d.Compare.Fields[i])
		}
	}
	return fields
}

// resend records a finding and, for a latest route, repairs it by sending the newest state again. It does so once:
// a difference that comes back is left to a person. Other routes are never resent, since someone may have changed
// their records in the destination on purpose.
func (rc *reconciliation) resend(ctx context.Context, d *destination, sent inbox.Sent, f Finding) error {
	newest, err := rc.Inbox.NewestState(ctx, d.name, sent)
	eventID := new(int64)
	switch {
	case err != nil:
		return err
	case d.Deliver != route.Latest && f.Kind == AbsentThere:
		f.LostEventID = sent.EventID
		f.Detail += fmt.Sprintf("; if it is there, check compare.id and compare.path; if not, send it again with `waybill events replay %d --route %s --force`", sent.EventID, d.name)
	case d.Deliver != route.Latest:
	case sent.Via == route.Replay:
		f.Detail += ", even after being sent again"
	case newest == 0:
		f.Detail += "; it is not sent again, as its newest state does not pass when"
	case !rc.DryRun:
		f.Status = Repaired
		rc.onCommit(func(tx *db.Tx) (err error) {
			*eventID, err = rc.Inbox.ReplayIn(tx, newest, inbox.ReplayOptions{Route: d.name, RunID: rc.runID})
			return err
		})
	}
	rc.addFinding(f, eventID)
	return nil
}

// findOtherDuplicates reports duplicates among the records that the route did not send itself.
func (rc *reconciliation) findOtherDuplicates(ctx context.Context, d *destination) error {
	keys, err := db.Column[string](rc.DB.Read(ctx).Query(
		`SELECT key FROM sightings WHERE run_id = $1 AND route = $2 GROUP BY key HAVING COUNT(*) > 1 ORDER BY key`, rc.runID, d.name))
	if err != nil {
		return fmt.Errorf("look for duplicates in the destination: %w", err)
	}
	for _, key := range keys {
		if resource, isID := shopify.KindOf(d.Topics[0]).ParseID(key); isID {
			key = resource
		}
		rc.addFinding(Finding{Kind: ThereTwice, Resource: key, Route: d.name, Status: Open, Detail: "the destination has it more than once; remove the extra there"}, nil)
	}
	return nil
}

// sightingKey keeps a key short enough for an index.
func sightingKey(key string) string {
	if len(key) > outbox.MaxKey {
		return digest([]byte(key))
	}
	return key
}
