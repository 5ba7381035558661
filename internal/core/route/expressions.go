package route

import (
	"encoding/json"
	"errors"
	"maps"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/source"
)

// variableNames is what a route's expressions may use beside their input.
// The first beforeParent of them are known before the parent is.
var variableNames = []string{"$topic", "$deleted", "$shop", "$domain", "$parent"}

const beforeParent = 4

// Expressions is a route's jq, compiled. All the sources that share a route share it. A key that the route lacks is nil.
type Expressions struct {
	when, remember, parent *flow.Expression
	// A route has either a request or, if it has steps or find, a flow.
	request *flow.Template
	Flow    *flow.Steps
	// Correction is that of a route with a request. In a flow, each step has its own.
	Correction *flow.Correction

	usesParent bool
}

// Compile returns an error that names each faulty key.
func Compile(settings *config.Route, documents flow.Documents) (e *Expressions, err error) {
	e, c := &Expressions{}, &flow.Compiler{Definitions: settings.Definitions}
	e.when = c.Expression("when", settings.When, variableNames[:beforeParent]...)
	e.parent = c.Expression("parent", settings.Parent, variableNames[:beforeParent]...)
	if settings.HasFlow() {
		e.Flow, err = flow.Compile(settings, documents, variableNames)
		e.usesParent = e.Flow.Uses("$parent")
	} else {
		e.remember = c.Expression("remember", settings.Remember)
		e.request = c.Template(flow.Request{
			Method: settings.Method, Path: settings.Path, Headers: settings.Headers, Transform: settings.Transform,
			Document: c.Document("mutation", settings.Mutation, documents.Mutation),
		}, variableNames...)
		e.usesParent = c.Uses("$parent")
		e.Correction = c.Correction(settings.Correct, documents, variableNames)
	}
	if err := errors.Join(c.Err(), err); err != nil {
		return nil, err
	}
	if settings.After == "" && e.usesParent {
		return nil, errors.New("it uses $parent; add after, to name the parent's route")
	}
	return e, nil
}

// input is what a route's expressions work on.
type input struct {
	message source.Message // with the body that was read from the source, if one was
	wasRead bool
	Context
}

// Context is what a route's variables say of one event, and how its flow is to run.
type Context struct {
	Topic   string
	Deleted bool
	Parent  json.RawMessage
	// IsUpdate means that the event is a newer state of a shipment which a once route has taken.
	IsUpdate bool
}

// Variables returns the values of the variables that all of the route's expressions have.
func (r *Route) Variables(c Context) flow.Scope {
	text := func(value string) json.RawMessage { return gjson.AppendJSONString(nil, value) }
	return flow.Scope{
		"$topic": text(c.Topic), "$deleted": strconv.AppendBool(nil, c.Deleted), "$shop": text(r.From), "$domain": text(r.Source.Domain()), "$parent": c.Parent,
	}
}

func (r *Route) passesWhen(in input) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	return r.when.Holds(in.message.Body, r.Variables(in.Context))
}

// parentOf returns the resource that a follow-up waits for.
func (r *Route) parentOf(e *Event, in input) (string, error) {
	kind := r.ParentRoute.Kind()
	if r.parent == nil {
		if e.Kind != kind.Name() {
			return e.OrderKey, nil // This is the order of a refund or a fulfilment.
		}
		return e.Resource, nil
	}
	id, err := r.parent.Only(in.message.Body, r.Variables(in.Context))
	if err != nil {
		return "", err
	}
	resource := kind.IDOf(id)
	if resource == "" || len(resource) > source.MaxName {
		return "", errors.New("parent: it must give an id")
	}
	return resource, nil
}

// render makes the request for an input.
func (r *Route) render(in input) (provider.Request, error) {
	request, err := r.request.Render(in.message.Body, r.Variables(in.Context), r.GraphQL)
	if err != nil || !r.forwardsRaw() {
		return request, err
	}
	// A webhook handler must already expect repeats, under the same webhook id.
	own := request.Header
	request.Header, request.Repeatable = in.message.Header, true
	if len(r.Headers) > 0 {
		request.Header = request.Header.Clone()
		maps.Copy(request.Header, own)
	}
	return request, nil
}

// ValueToRemember returns what the route keeps of a reply to its write. It is nil if the route has no remember, or that finds nothing.
func (r *Route) ValueToRemember(reply []byte) (json.RawMessage, error) {
	if r.remember == nil {
		return nil, nil
	}
	return r.remember.First(reply, nil)
}
