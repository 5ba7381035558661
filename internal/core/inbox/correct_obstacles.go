package inbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// A correction does not read the record that it updates. This file holds the cases in which what is stored shows that it
// could update the wrong record, or undo something newer. Each function returns the reason, or "" if it sees none.

// obstacleInDifferences looks at how a write would differ from what was sent.
func (w comparedWrite) obstacleInDifferences() string {
	isField := route.Difference.IsInBody
	isAddress := func(d route.Difference) bool { return !d.IsInBody() }
	if w.IsMutation { // A shop's ids are the same under each version of its API, which is all that the path tells.
		isField = func(d route.Difference) bool { return strings.HasPrefix(d.Field, ".variables") }
		isAddress = func(route.Difference) bool { return false }
	}
	switch {
	case w.sent == nil:
		return "it made no write then, and a correction makes no record"
	case w.Request == nil:
		return fmt.Sprintf("it would not make write %d now, and Waybill removes nothing", w.sent.ID)
	case w.Target != w.sent.Target:
		return fmt.Sprintf("its record is in %s, and it now writes to %s", w.sent.Target, w.Target)
	case !slices.ContainsFunc(w.differences, isField):
		return "none of its record's fields differs, and a correction changes nothing else"
	case slices.ContainsFunc(w.differences, isAddress):
		return "its address or headers differ too, so its id might now name another record"
	case w.Correction == nil:
		return "it has no correct, to say how its record is updated"
	}
	return ""
}

// obstacleInActions looks at what people have done to a write and to its corrections.
func (cr *comparer) obstacleInActions(sent *sentWrite) (string, error) {
	wasResolved, err := outbox.WasJustResolved(cr.reader, sent.ID)
	if err != nil {
		return "", fmt.Errorf("read what was done to write %d: %w", sent.ID, err)
	}
	if wasResolved {
		return fmt.Sprintf("write %d was resolved as applied, so a person may have entered its record", sent.ID), nil
	}
	ids := []int64{sent.ID}
	for _, c := range slicesx.Filter(sent.corrections, storedCorrection.isInEffect) {
		ids = append(ids, c.ID)
	}
	for _, id := range ids {
		record, err := cr.router.inbox.parts.Outbox.Get(cr.ctx, id)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(record.Actions, outbox.Action.IsEdit) {
			return fmt.Sprintf("a person edited write %d, and a correction would undo that", id), nil
		}
	}
	return "", nil
}

// obstacleInLaterWrites looks for a write about the same resource that has since updated the record, or is about to.
func (cr *comparer) obstacleInLaterWrites(r db.Reader, sent *sentWrite, update provider.Request) (string, error) {
	writes, err := outbox.LaterWritesOfSubject(r, sent.Write)
	if err != nil {
		return "", err
	}
	// Where all calls are posted to one address, that tells nothing. A once route's call is then taken to make another record, such as a payment.
	hasOneAddress := update.Method == http.MethodPost && update.Path == sent.request.Path
	for _, later := range writes {
		isOwnCorrection := slices.ContainsFunc(sent.corrections, func(c storedCorrection) bool { return c.ID == later.ID })
		isOfOnceRoute := slices.ContainsFunc(cr.sourceRoutes(), func(r *route.Route) bool { return r.Deliver == route.Once && r.Origin() == later.Origin })
		if isOwnCorrection || hasOneAddress && isOfOnceRoute {
			continue
		}
		request, err := outbox.LoadRequest(r, later.ID)
		if err != nil {
			return "", err
		}
		if route.CouldUndo(update, request) {
			return fmt.Sprintf("write %d, of %s, is a later update of its record, which a correction could undo", later.ID, later.Origin), nil
		}
	}
	return "", nil
}

// sourceRoutes returns the route that is compared, and those of its source that are in force.
func (cr *comparer) sourceRoutes() []*route.Route {
	return append([]*route.Route{cr.route}, cr.router.current().routes...)
}
