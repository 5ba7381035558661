package config

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// OnlyStep is the name of the one step of a route that has find or fulfil, and no steps.
const OnlyStep = "write"

// Step is one part of a route's work: a read, a write, both, or an expression alone.
type Step struct {
	// The name under which later steps get its result, as `$NAME`. It has letters, digits and underscores, and is not one of
	// Waybill's own [variables](jq.md#variables).
	// Required.
	Name string `toml:"name"`
	// The name that the step had before, so that [flows in flight](steps.md#changing-the-steps) keep its result.
	RenamedFrom string `toml:"renamed_from"`
	// The target that the step reads and writes. `"$shop"` is the shop that the event came from.
	// Default: The route's `to`
	To string `toml:"to"`
	// A condition. Unless it is true, the step is skipped and gives null. If it mentions `$item`, it chooses among the items.
	When string `toml:"when"`
	// An expression that gives items. The step runs for one distinct `key` after another, with `$item` set, and its result is an
	// object by key.
	Each string `toml:"each"`
	// An expression that gives an item's key.
	// Default: The item itself
	Key string `toml:"key"`

	// An expression that says [what makes two records the same](steps.md#records-that-orders-share), so that two flows do not both
	// create one.
	Identity string `toml:"identity"`
	// A [read](#find) that looks for one record.
	Find *Find `toml:"find"`
	// For a step that only reads, makes an absent record give null and not a dead letter.
	// Default: `false`
	Optional bool `toml:"optional"`
	// For a step that only reads or that fulfils, how long to go on looking. The pauses grow from a second to five minutes.
	Wait Duration `toml:"wait"`

	// The write's method, as on a route.
	// Default: `"POST"`
	Method string `toml:"method"`
	// The write's path, as on a route.
	Path string `toml:"path"`
	// For a shop, a GraphQL mutation or the name of its file, in place of `path`.
	Mutation string `toml:"mutation"`
	// More headers for the write, as on a route. In a step that only reads, they go with the read.
	Headers map[string]string `toml:"headers"`
	// An expression that gives the write's body, or the mutation's variables.
	// Default: The input
	Transform string `toml:"transform"`
	// An expression that gives the step's result from the write's reply. In a step with no read and no write it runs on the input,
	// to compute a value or to stop the flow with `error("…")`.
	Result string `toml:"result"`
	// How to [update the record](#correct) that the step made under an earlier mapping.
	Correct *Correct `toml:"correct"`

	// An expression that [describes a shipment](fulfil.md), in place of a read and a write.
	Fulfil string `toml:"fulfil"`

	// lines has the line of each of its keys in the file, and under "" that of its heading.
	lines map[string]int
}

// Find is a read that looks for one record.
type Find struct {
	// The read's method, GET or POST.
	// Default: POST if there is a `transform`, and otherwise GET
	Method string `toml:"method"`
	// The read's path, with `{…}` parts as on a route. Pass a shopper's text through a [quoting function](jq.md#quoting) if it goes
	// into a query.
	// Default: The write's `path`, if there is a `transform`
	Path string `toml:"path"`
	// For a shop, a GraphQL query or the name of its file, in place of `path`.
	Query string `toml:"query"`
	// More headers for the read.
	Headers map[string]string `toml:"headers"`
	// An expression that gives the body of a read by POST, or the variables of `query`.
	Transform string `toml:"transform"`
	// An expression that gives the record, or its id, from the reply.
	// Required.
	Found string `toml:"found"`
}

// Writes reports whether the step has a write.
func (s *Step) Writes() bool { return s.Path != "" || s.Mutation != "" || s.Fulfil != "" }

// Target returns the target that the step reads and writes, in a route that takes a source's events.
func (s *Step) Target(source string) string {
	if s.To == sameShop {
		return source
	}
	return s.To
}

// Locate names one of the step's keys for a message, with its line. The empty key names the whole step.
func (s *Step) Locate(key string) string {
	if s.lines == nil { // FlowSteps made it from the keys of a route that has no steps.
		return cmp.Or(key, "its keys")
	}
	outer, _, _ := strings.Cut(key, ".")
	location := "step " + s.Name
	if line := cmp.Or(s.lines[key], s.lines[outer], s.lines[""]); line != 0 { // The steps of a Candidate have none.
		location = fmt.Sprintf("line %d: %s", line, location)
	}
	return strings.TrimSuffix(strings.TrimSpace(location)+": "+key, ": ")
}

// HasFlow reports whether the route's work is done in steps. A route with find or fulfil counts as having one.
func (r *Route) HasFlow() bool { return len(r.Steps) > 0 || r.Find != nil || r.Fulfil != "" }

// Fulfils reports whether the route, or one of its steps, fulfils a shop's orders.
func (r *Route) Fulfils(shop string) bool {
	return slices.ContainsFunc(r.FlowSteps(), func(s *Step) bool { return s.Fulfil != "" && s.Target(r.From) == shop })
}

// FlowSteps returns the route's steps. For a route that has find or fulfil and no steps, it makes one from the route's own keys.
func (r *Route) FlowSteps() []*Step {
	if len(r.Steps) > 0 || !r.HasFlow() {
		return r.Steps
	}
	return []*Step{{
		Name: OnlyStep, To: r.writtenTo, Identity: r.Identity, Find: r.Find, Fulfil: r.Fulfil, Wait: r.Wait,
		Method: r.Method, Path: r.Path, Mutation: r.Mutation, Headers: r.Headers, Transform: r.Transform, Correct: r.Correct,
	}}
}

// Destinations returns every target that the route reads or writes, its own to first.
func (r *Route) Destinations() []string {
	targets := []string{r.To}
	for _, step := range r.Steps {
		if target := step.Target(r.From); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}

func (r *Route) fillStepDefaults() {
	for _, step := range r.Steps {
		setDefault(&r.To, step.To)
	}
	r.writtenTo = r.To
	r.Find.fillDefaults(r.Path)
	r.Correct.fillDefaults()
	for _, step := range r.Steps {
		setDefault(&step.To, r.To)
		if step.Path != "" {
			setDefault(&step.Method, http.MethodPost)
		}
		step.Find.fillDefaults(step.Path)
		step.Correct.fillDefaults()
	}
}

// fillDefaults gives a read by POST the path of its write, since an RPC API has one path for both.
func (f *Find) fillDefaults(writePath string) {
	if f == nil || f.Query != "" {
		return
	}
	f.Method = strings.ToUpper(f.Method)
	if f.Transform != "" {
		setDefault(&f.Method, http.MethodPost)
		setDefault(&f.Path, writePath)
	}
	setDefault(&f.Method, http.MethodGet)
}
