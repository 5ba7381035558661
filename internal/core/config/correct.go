package config

import (
	"net/http"
	"strings"
)

// Correct says how to update a record that a once route, or one of its steps, has made under an earlier mapping.
type Correct struct {
	// The update's method.
	// Default: `"PATCH"`
	Method string `toml:"method"`
	// The path of the record to update, such as `"/orders/{$id}"`. The request goes to the target of the write that it corrects.
	Path string `toml:"path"`
	// For a shop, a GraphQL mutation or the name of its file, in place of `path`.
	Mutation string `toml:"mutation"`
	// More headers for the update, as on a route.
	Headers map[string]string `toml:"headers"`
	// An expression that gives the update's body, or the mutation's variables.
	// Default: `$changes` for a PATCH, and otherwise `.`
	Transform string `toml:"transform"`
}

// fillDefaults has a PATCH carry only what has changed, so that it leaves the destination's later edits of other fields alone.
func (c *Correct) fillDefaults() {
	if c == nil || c.Mutation != "" {
		return
	}
	setDefault(&c.Method, http.MethodPatch)
	if strings.EqualFold(c.Method, http.MethodPatch) {
		setDefault(&c.Transform, "$changes")
	}
}

func (c *Config) validateCorrections(p *problems, key string, r *Route) {
	if r.Correct != nil {
		require := func(ok bool, _, format string, args ...any) { p.require(ok, key+".correct", format, args...) }
		require(len(r.Steps) == 0, "", "the route has steps, so move it into the step whose record it updates")
		require(r.Remember != "" || r.Find != nil || len(r.Steps) > 0, "", "add remember, to keep the id of the record that it is to update")
		c.validateCorrect(require, r, &Step{To: r.To, Fulfil: r.Fulfil, Path: r.Path, Mutation: r.Mutation, Correct: r.Correct})
	}
	for _, step := range r.Steps {
		if step.Correct != nil {
			c.validateCorrect(p.inStep(key, step), r, step)
		}
	}
}

func (c *Config) validateCorrect(require requirement, r *Route, s *Step) {
	correct, isShop := s.Correct, c.sendsToShop(s.To)
	require(r.Deliver == "once", "correct", `it applies only to deliver = "once"; other routes are corrected by a replay`)
	isMisplaced := len(r.Steps) > 0 && r.Correct != nil // validateCorrections has reported that already.
	require(s.Path != "" || s.Mutation != "" || isMisplaced, "correct", "it updates what a path or a mutation has made, and there is none beside it")
	require((correct.Path == "") != (correct.Mutation == ""), "correct", "give either path, or for a shop mutation")
	require(correct.Mutation == "" || isShop && correct.Transform != "" && correct.Method == "",
		"correct.mutation", "a mutation needs a Shopify target in to, a transform that gives its variables, and no method")
}
