package config

import (
	"net/http"
	"regexp"
	"slices"
)

// maxSteps is the most steps that a route may have. It is well above what an ERP needs.
const maxSteps = 50

var (
	stepNameSyntax = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reservedStepNames are the variables that Waybill and jq set themselves.
	reservedStepNames = []string{"topic", "deleted", "shop", "domain", "parent", "input", "item", "identity", "status", "headers", "ENV", "__loc__"}
)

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
		require := p.inStep(key, step)
		require(!names[step.Name], "name", "an earlier step has this name; give each its own")
		names[step.Name] = true
		step.validateNames(require, r.Steps)
		if step.Fulfil != "" {
			shop := step.Target(r.From)
			require(!fulfilled[shop], "fulfil", "an earlier step fulfils in the same shop, and one event is one shipment; give fulfil all of its lines")
			fulfilled[shop] = true
			step.validateFulfil(require)
		} else {
			step.validateKeys(require, r.Deliver)
		}
		c.validateStepTarget(require, step)
	}
}

// requirement records a problem with one key of a step, unless ok is true.
type requirement func(ok bool, key, format string, args ...any)

// inStep returns the requirement that records problems under a step of the route at routeKey.
func (p *problems) inStep(routeKey string, s *Step) requirement {
	return func(ok bool, key, format string, args ...any) {
		p.require(ok, routeKey+": "+s.Locate(key), format, args...)
	}
}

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
	isShop := c.sendsToShop(s.To)
	require(isShop || c.Targets[s.To] != nil, "to", "there is no target %q; add its [targets.NAME] section, or write %q for the event's own shop", s.To, sameShop)
	require(s.Mutation == "" || isShop && s.Transform != "" && s.Method == "",
		"mutation", "it needs a Shopify target in to, a transform that gives its variables, and no method")
	require(s.Fulfil == "" || isShop, "fulfil", "it needs a Shopify target in to")
	require(s.Find == nil || s.Find.Query == "" || isShop && s.Find.Method == "", "find.query", "it needs a Shopify target in to, and no method")
}
