package flow

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/provider"
)

// Correction makes the update of a record that a route or a step has made under an earlier mapping.
type Correction struct{ template *Template }

// Corrected is what a Correction works on.
type Corrected struct {
	ID    json.RawMessage // of the record, at the destination
	Input []byte          // the route's
	// Body is what the write would have been under today's mapping, and Changes the members of that which differ from what was sent.
	Body, Changes []byte
}

// Correction compiles the key correct, and returns nil if that is not set. The variables are those that all of the route's expressions have.
func (c *Compiler) Correction(settings *config.Correct, documents Documents, variables []string) *Correction {
	if settings == nil {
		return nil
	}
	// Its variables are kept apart, as $id may also be the name of a step.
	own := &Compiler{Definitions: c.Definitions, Locate: c.Locate}
	template := own.Template(Request{
		KeyPrefix: "correct.", Method: settings.Method, Path: settings.Path, Headers: settings.Headers, Transform: settings.Transform,
		Document: own.Document("correct.mutation", settings.Mutation, documents.Mutation),
	}, slices.Concat(variables, []string{"$input", "$id", "$changes"})...)
	if own.Err() == nil && !own.Uses("$id") {
		own.fail("correct", errors.New(`it does not use $id, so it could make a second record; name the record in it, as in path = "/orders/{$id}"`))
	}
	c.problems = append(c.problems, own.problems...)
	return &Correction{template}
}

// Render makes the request.
func (c *Correction) Render(record Corrected, variables Scope, graphQL GraphQL) (provider.Request, error) {
	scope := Scope{"$input": record.Input, "$id": record.ID, "$changes": record.Changes}
	maps.Copy(scope, variables)
	return c.template.Render(record.Body, scope, graphQL)
}
