package config

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// maxSteps lies well above the longest flow that an ERP needs.
const maxSteps = 50

// OnlyStep is the name of the one step of a route that has find or fulfil, and no steps.
const OnlyStep = "write"

var (
	stepNameSyntax = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reservedStepNames are the variables that Waybill and jq set themselves.
	reservedStepNames = []string{"topic", "deleted", "shop", "domain", "parent", "input", "item", "identity", "status", "headers", "ENV", "__loc__"}
)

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
	if s.lines == nil { // It is the one step of a route that has none.
		return cmp.Or(key, "its keys")
	}
	outer, _, _ := strings.Cut(key, ".")
	location := "step " + s.Name
	if line := cmp.Or(s.lines[key], s.lines[outer], s.lines[""]); line != 0 { // The steps of a Candidate have none.
		location = fmt.Sprintf("line %d: %s", line, location)
	}
	return strings.TrimSuffix(strings.TrimSpace(location)+": "+key, ": ")
}

// HasFlow reports whether the route's work is done in steps, as that of a route with find or fulfil is too.
func (r *Route) HasFlow() bool { return len(r.Steps) > 0 || r.Find != nil || r.Fulfil != "" }

// Fulfils reports whether the route, or one of its steps, fulfils a shop's orders.
func (r *Route) Fulfils(shop string) bool {
	return slices.ContainsFunc(r.FlowSteps(), func(s *Step) bool { return s.Fulfil != "" && s.Target(r.From) == shop })
}

// FlowSteps returns the route's steps. A route that has find or fulfil, and no steps, is a route of one.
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

// isInlineGraphQL reports whether the value of a mutation or a query is the document itself, and not a file's name.
func isInlineGraphQL(value string) bool { return strings.Contains(value, "{") }

// ReadGraphQL returns the document that the value of a mutation or a query holds or names.
func ReadGraphQL(value string) (string, error) {
	if isInlineGraphQL(value) {
		return value, nil
	}
	text, err := readText(value)
	return string(text), err
}

// Mutations returns the values of the mutation keys with which the route writes to a shop.
func (r *Route) Mutations(shop string) (values []string) {
	add := func(to, mutation string, correct *Correct) {
		if to == shop && mutation != "" {
			values = append(values, mutation)
		}
		if to == shop && correct != nil && correct.Mutation != "" {
			values = append(values, correct.Mutation)
		}
	}
	add(r.To, r.Mutation, r.Correct)
	for _, step := range r.Steps {
		add(step.Target(r.From), step.Mutation, step.Correct)
	}
	return values
}

// documents returns the keys of a route that hold a GraphQL document, or the name of its file.
func (r *Route) documents() []*string {
	documents := []*string{&r.Mutation}
	if r.Find != nil {
		documents = append(documents, &r.Find.Query)
	}
	if r.Correct != nil {
		documents = append(documents, &r.Correct.Mutation)
	}
	for _, step := range r.Steps {
		documents = append(documents, &step.Mutation)
		if step.Find != nil {
			documents = append(documents, &step.Find.Query)
		}
		if step.Correct != nil {
			documents = append(documents, &step.Correct.Mutation)
		}
	}
	return documents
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

// fillDefaults takes the path of the write, which an RPC API's reads share.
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

func (c *Config) validateSteps(p *problems, key string, r *Route) {
	if len(r.Steps) > 0 {
		ownKeys := r.Path + r.Mutation + r.Method + r.Transform + r.Identity + r.Fulfil
		p.require(ownKeys == "" && r.Find == nil && r.Headers == nil, key,
			"it has steps, so move its path, method, mutation, transform, find, identity, fulfil and headers into a step")
		p.require(len(r.Steps) <= maxSteps, key+".steps", "a route has at most %d", maxSteps)
	} else {
		p.require(r.Identity == "" || r.Find != nil, key+".identity", "add find, to look for the record that has this identity")
	}
	p.require(r.Wait.Duration == 0 || r.Fulfil != "", key+".wait", "on a route it applies only to fulfil")
	names, fulfilled := map[string]bool{}, map[string]bool{}
	for _, step := range r.FlowSteps() {
		require := func(ok bool, stepKey, format string, args ...any) {
			p.require(ok, key+": "+step.Locate(stepKey), format, args...)
		}
		require(!names[step.Name], "name", "an earlier step has this name; give each its own")
		names[step.Name] = true
		step.validateNames(require, r.Steps)
		if step.Fulfil != "" {
			require(!fulfilled[step.To], "fulfil", "an earlier step fulfils in the same shop, and one event is one shipment; give fulfil all of its lines")
			fulfilled[step.To] = true
			step.validateFulfil(require)
		} else {
			step.validateKeys(require, r.Deliver)
		}
		c.validateStepTarget(require, step)
	}
}

// requirement records a problem with one key of a step, unless ok is true.
type requirement func(ok bool, key, format string, args ...any)

func (s *Step) validateNames(require requirement, all []*Step) {
	require(len(s.Name) <= maxName && stepNameSyntax.MatchString(s.Name),
		"name", "later steps use it as $NAME, so give it up to %d letters, digits and underscores, with no digit first", maxName)
	require(!slices.Contains(reservedStepNames, s.Name), "name", "$%s is one of Waybill's own variables; choose another name", s.Name)
	isTaken := func(other *Step) bool {
		return other.Name == s.RenamedFrom || other != s && other.RenamedFrom == s.RenamedFrom
	}
	require(s.RenamedFrom == "" || !slices.ContainsFunc(all, isTaken), "renamed_from", "a step is still called %s, or is renamed from it too", s.RenamedFrom)
}

func (s *Step) validateKeys(require requirement, deliver string) {
	onlyReads := s.Find != nil && !s.Writes()
	require(s.Writes() || s.Find != nil || s.Result != "", "", "it does nothing; give it find, path, mutation, fulfil or result")
	require(s.Path == "" || s.Mutation == "", "mutation", "give either path or mutation")
	require(s.Writes() || s.Transform == "" && s.Method == "", "", "transform and method belong to a write; add path or mutation, or move them into find")
	require(s.Key == "" || s.Each != "", "key", "add each, to list the items")
	require(s.Identity == "" || s.Find != nil, "identity", "add find, to look for the record that has this identity")
	require(!onlyReads || s.Result == "", "result", "the step only reads, so its result is what find.found gives; move the expression there")
	require(onlyReads || !s.Optional, "optional", "it applies only to a step that has find and no write")
	require(onlyReads || s.Wait.Duration == 0, "wait", "it applies only to a step that has find and no write")
	if s.Find == nil {
		return
	}
	require(onlyReads || deliver == "once" || s.Identity != "", "find",
		"with deliver = %q, find with a write creates the record if it is absent, and needs identity; make an update a step of its own", deliver)
	require((s.Find.Path == "") != (s.Find.Query == ""), "find", "give either path, or for a shop query")
	require(s.Find.Found != "", "find", "add found, an expression that gives the record or its id from the reply")
	require(s.Find.Path == "" || s.Find.Method == http.MethodPost || s.Find.Method == http.MethodGet && s.Find.Transform == "",
		"find.method", "use GET, or POST if the read has a transform")
}

func (s *Step) validateFulfil(require requirement) {
	others := s.Path + s.Mutation + s.Method + s.Transform + s.Result + s.Identity + s.Each + s.Key
	require(others == "" && s.Find == nil && s.Headers == nil && !s.Optional, "fulfil", "it makes its own reads and writes, so it takes only to, when and wait beside it")
}

func (c *Config) validateStepTarget(require requirement, s *Step) {
	isShop := c.isShop(s.To) || s.To == sameShop
	require(isShop || c.Targets[s.To] != nil, "to", "there is no target %q; add its [targets.NAME] section, or write %q for the event's own shop", s.To, sameShop)
	require(s.Mutation == "" || isShop && s.Transform != "" && s.Method == "",
		"mutation", "it needs a Shopify target in to, a transform that gives its variables, and no method")
	require(s.Fulfil == "" || isShop, "fulfil", "it needs a Shopify target in to")
	require(s.Find == nil || s.Find.Query == "" || isShop && s.Find.Method == "", "find.query", "it needs a Shopify target in to, and no method")
}
