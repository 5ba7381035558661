package inbox

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// onlyPlace is the place of the write of a route that has no steps. It is the same whether or not the route has find.
var onlyPlace = flow.Place{Step: config.OnlyStep}

// sentDelivery is what a route made of an event.
type sentDelivery struct {
	writes []*sentWrite
	// unfinished says why the destination does not have all of it. It is empty if it does.
	unfinished string

	// These are for a flow.
	input   []byte
	results map[flow.Place]flow.Result
	done    map[flow.Place]flow.DoneWrite
}

// sentWrite is one write of a delivery.
type sentWrite struct {
	flow.Place
	*outbox.Write
	// request has the body of the newest correction, if one is in effect.
	request     provider.Request
	corrections []storedCorrection
}

// comparedWrite is one place's write as it was and as it would be. It may lack either.
type comparedWrite struct {
	flow.Remade
	sent        *sentWrite
	differences []route.Difference
}

func (cr *comparer) loadSent(c *comparison) (*sentDelivery, error) {
	sent := &sentDelivery{results: map[flow.Place]flow.Result{}, done: map[flow.Place]flow.DoneWrite{}}
	switch {
	case !c.WasSent:
		return sent, nil
	case c.delivery.WriteID != 0:
		return sent, cr.addSentWrite(sent, onlyPlace, c.delivery.WriteID)
	}
	var flowID int64
	var state FlowState
	err := cr.reader.Query(`SELECT id, state, input FROM flows WHERE event_id = $1 AND route = $2`, c.event.ID, cr.route.ID).Scan(&flowID, &state, &sent.input)
	if db.Optional(err) != nil {
		return nil, fmt.Errorf("read the flow of event %d: %w", c.event.ID, err)
	}
	if state != FlowDone {
		sent.unfinished = fmt.Sprintf("its flow is %s, which `waybill events show %d` explains", state, c.event.ID)
		return sent, nil
	}
	return sent, cr.addSentSteps(sent, flowID)
}

func (cr *comparer) addSentSteps(sent *sentDelivery, flowID int64) error {
	today := func(place flow.Place) flow.Place {
		if cr.route.Flow != nil {
			place.Step = cr.route.Flow.CurrentName(place.Step)
		}
		return place
	}
	results, err := loadResults(cr.reader, flowID)
	if err != nil {
		return err
	}
	for _, result := range results {
		sent.results[today(result.Place)] = result.Result
	}
	writes, err := loadStepWrites(cr.reader, flowID)
	if err != nil {
		return err
	}
	for _, w := range slicesx.Filter(writes, func(w stepWrite) bool { return !w.isReplaced }) {
		place := today(w.Place)
		sent.done[place] = flow.DoneWrite{ID: w.writeID, IsUnrendered: w.isUnrendered, FoundID: w.foundID}
		if w.isUnrendered {
			continue
		}
		// A retry may have found the write's record. It is the flow's own all the same.
		if result := sent.results[place]; result.Outcome == flow.Found {
			result.Outcome = flow.Made
			sent.results[place] = result
		}
		if err := cr.addSentWrite(sent, place, w.writeID); err != nil {
			return err
		}
	}
	return nil
}

func (cr *comparer) addSentWrite(sent *sentDelivery, place flow.Place, id int64) (err error) {
	w := &sentWrite{Place: place}
	if w.Write, err = outbox.Load(cr.reader, id); err != nil {
		return err
	}
	if w.request, err = outbox.LoadRequest(cr.reader, id); err != nil {
		return err
	}
	if w.corrections, err = loadCorrections(cr.reader, id); err != nil {
		return err
	}
	correction := newestInEffect(w.corrections)
	if correction != nil {
		w.request.Body = correction.body
	}
	switch {
	case w.State.Dead():
		sent.unfinished = fmt.Sprintf("write %d is a dead letter; `waybill writes retry %[1]d --render` makes it afresh", id)
	case w.State == outbox.Cancelled:
		sent.unfinished = fmt.Sprintf("write %d was cancelled", id)
		return nil
	case w.State != outbox.Done:
		sent.unfinished = fmt.Sprintf("write %d is still to be sent as it was made; repeat this once it is done", id)
	case w.request.Method == "":
		sent.unfinished = fmt.Sprintf("write %d has no request, as a person resolved it or it was erased", id)
	case correction != nil && correction.State != outbox.Done:
		sent.unfinished = fmt.Sprintf("its correction, write %d, is %s", correction.ID, correction.State)
	}
	if w.request.Method != "" {
		sent.writes = append(sent.writes, w)
	}
	return nil
}

// compareWrites compares the write or the flow that a decision asks for with what was sent.
func (cr *comparer) compareWrites(c *comparison, d *decision, earlier *sentDelivery) error {
	remade := []flow.Remade{{Place: onlyPlace, Target: cr.route.To, Request: &d.action.Request, Correction: cr.route.Correction, IsMutation: cr.route.Mutation != ""}}
	if d.action.Kind == route.Start {
		var err error
		c.context = d.action.Context
		remade, err = cr.route.Flow.Remake(flow.Facts{
			Now: time.Now(), Route: cr.route.Name, Resource: flow.Resource{Source: cr.router.name, ID: c.event.Resource},
			Input: c.input, Variables: cr.route.Variables(c.context), Results: earlier.results, Done: earlier.done,
		}, &lookups{ctx: cr.ctx, router: cr.router}, cr.mayRead)
		if failure, hasFailed := errors.AsType[*flow.FailureError](err); hasFailed {
			c.conclude(route.Fails, "%s", failure.Reason)
			return nil
		} else if err != nil {
			return err
		}
	}
	cr.pairWrites(c, remade, earlier.writes)
	c.HasDifferences = len(c.writes) > 0
	switch {
	case !c.WasSent:
		c.Change = route.Added
	case earlier.unfinished != "":
		c.conclude(route.Unfinished, "%s", earlier.unfinished)
	case c.HasDifferences:
		c.Change = route.Changed
	case c.isPartlyUnknown:
		c.Change = route.Unknown
	default:
		c.Change = route.Same
	}
	if c.HasDifferences && c.WasSent && cr.mayRead && d.facts.Answer != nil {
		c.note("it was read afresh, so a difference may come from a later change in %s", cr.router.name)
	}
	return nil
}

// pairWrites gives the comparison each write that differs, is new or is no longer made.
func (cr *comparer) pairWrites(c *comparison, remade []flow.Remade, sent []*sentWrite) {
	sent = slices.Clone(sent)
	for _, now := range remade {
		if now.Request == nil {
			c.isPartlyUnknown = true
			c.note("%s%s", placePrefix(now.Place), now.Unknown)
			sent = slices.DeleteFunc(sent, func(w *sentWrite) bool { return w.Place == now.Place || w.Step == now.Step && now.Item == "" })
			continue
		}
		pair := comparedWrite{Remade: now, differences: route.TextDifference("write", "", now.Request.Method+" "+now.Request.Path)}
		if i := slices.IndexFunc(sent, func(w *sentWrite) bool { return w.Place == now.Place }); i >= 0 {
			pair.sent = sent[i]
			sent = slices.Delete(sent, i, i+1)
			pair.Request = new(cr.asStored(now.Target, *now.Request))
			pair.differences = append(route.TextDifference("target", pair.sent.Target, now.Target), route.Differences(unsigned(pair.sent.request), unsigned(*pair.Request))...)
		}
		if len(pair.differences) > 0 {
			c.writes = append(c.writes, pair)
		}
	}
	for _, w := range sent {
		c.writes = append(c.writes, comparedWrite{
			Remade: flow.Remade{Place: w.Place}, sent: w, differences: route.TextDifference("write", w.request.Method+" "+w.request.Path, ""),
		})
	}
}

// asStored returns a request as the outbox would store it.
func (cr *comparer) asStored(destination string, request provider.Request) provider.Request {
	t, err := cr.router.inbox.parts.Targets.Get(destination)
	if err != nil { // It has just been removed.
		return request
	}
	return t.Settings().WithoutCredentials(request)
}

func unsigned(request provider.Request) provider.Request {
	request.Header = withoutSignature(request.Header)
	return request
}

// placePrefix starts a sentence about a place. It is empty for a route that has no steps.
func placePrefix(place flow.Place) string {
	switch {
	case place.Step == config.OnlyStep && place.Item == "":
		return ""
	case place.Item == "":
		return "step " + place.Step + ": "
	}
	return fmt.Sprintf("step %s, for '%s': ", place.Step, place.Item)
}
