package shopify

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
	"github.com/waybill/waybill/internal/providers/rest"
)

// Check is a query that tells whether a mutation took effect.
type Check struct {
	Query     string
	Variables string // jq over the mutation's arguments
	Found     string // jq over the reply, giving the mutation's payload or nothing
	Unique    bool   // the shop refuses a second such record
}

// check is a Check whose variables expression has been compiled.
type check struct {
	Check
	variables *jq.Expr
}

func compileCheck(name string, c Check, definitions *jq.Definitions) (check, error) {
	if !validName.MatchString(name) || c.Query == "" || c.Variables == "" {
		return check{}, errors.New("name it after a mutation, and give it query and variables")
	}
	doc, err := parseText(c.Query)
	if err != nil {
		return check{}, err
	}
	if doc.operation.Operation != ast.Query {
		return check{}, errors.New("its query must not be a mutation")
	}
	if _, err := definitions.Compile(c.Found); err != nil {
		return check{}, err
	}
	variables, err := definitions.Compile(c.Variables)
	return check{Check: c, variables: variables}, err
}

// chooseCheck gives a mutation the first check that applies: the one that came with the request, the
// one in the config, the lookup of a stamp, or the built-in check of its class.
func (p *Provider) chooseCheck(plan *provider.Plan, changes *rewrite, m mutation, key provider.Key, note *fieldNote) {
	_, hasRule := p.safety[m.name()]
	builtIn := classes()[m.name()]
	switch c, configured := p.checks[m.name()]; {
	case plan.Request.OwnCheck != nil:
		note.Safety = planOwnCheck(plan, *plan.Request.OwnCheck, notes{FoundFor: m.key()})
	case configured:
		note.Safety = c.plan(plan, m)
	case slices.Contains(p.stamp, m.name()):
		p.planStamp(plan, changes, m, key, note)
	case m.name() == "fulfillmentCreate" && !hasRule:
		note.Safety = planShipment(plan, changes.document, m)
	case note.Safety == provider.Repeatable && builtIn.goal != nil:
		builtIn.goal.plan(plan, changes.document, m)
	case builtIn.sole != nil && !hasRule:
		note.Safety = builtIn.sole.plan(plan, changes.document, m)
	}
	if plan.Check == nil && builtIn.candidates != nil && !hasRule {
		builtIn.candidates.plan(plan, m)
	}
}

// plan attaches the check to a write, and returns the write's safety class. The class is Once if the write
// lacks a value that the check would look for.
func (c check) plan(write *provider.Plan, m mutation) provider.Safety {
	variables, err := c.variables.First([]byte(m.arguments.Raw))
	if err != nil || !hasNoEmptyValue(gjson.ParseBytes(variables)) {
		return provider.Once
	}
	body, _ := sjson.SetBytes(nil, "query", c.Query)
	body, _ = sjson.SetRawBytes(body, "variables", variables)
	return planOwnCheck(write, provider.OwnCheck{Body: body, Found: c.Found, Unique: c.Unique}, notes{FoundFor: m.key(), IsConfigured: true})
}

// planOwnCheck attaches a read to a write as its check, and returns the write's safety class.
func planOwnCheck(write *provider.Plan, check provider.OwnCheck, n notes) provider.Safety {
	n.Found = check.Found
	safety := planCheck(write, check.Body, n)
	write.Unique, write.Request.OwnCheck = check.Unique && safety == provider.Checked, nil
	return safety
}

// planCheck attaches the query in body to a write as its check. It returns Checked, or Once if the query
// cannot be parsed.
func planCheck(write *provider.Plan, body []byte, n notes) provider.Safety {
	check, err := newCheckPlan(write.Request.Path, body, n)
	if err != nil {
		return provider.Once
	}
	write.Check = check
	return provider.Checked
}

// newCheckPlan plans the query in body, with the notes that tell Judge how to read its reply.
func newCheckPlan(path string, body []byte, n notes) (*provider.Plan, error) {
	doc, err := parseRequest(nil, body)
	if err != nil {
		return nil, err
	}
	checkNotes, _ := json.Marshal(n) // Notes hold only text, numbers and JSON that Waybill has made.
	header := http.Header{"Content-Type": {"application/json"}, searchDebugHeader: {"1"}}
	return &provider.Plan{
		Request: provider.Request{Method: http.MethodPost, Path: path, Header: header, Body: body},
		Safety:  provider.Read, Demand: estimate(doc, nil), Notes: checkNotes,
	}, nil
}

// hasNoEmptyValue reports whether variables is an object in which no value is null or empty. A search for
// an empty value would match every record.
func hasNoEmptyValue(variables gjson.Result) bool {
	complete := variables.IsObject()
	walk(variables, 0, func(_ string, member gjson.Result, _ int) {
		complete = complete && member.String() != ""
	})
	return complete
}

// judgeCheck turns the reply to a check into its answer. A record that was found becomes the reply to the
// mutation.
func (p *Provider) judgeCheck(n notes, reply gjson.Result, outcome *provider.Outcome) {
	if warning := searchWarning(reply); warning != "" {
		outcome.Verdict, outcome.Reason = provider.Refused, warning
		return
	}
	var definitions *jq.Definitions
	if n.IsConfigured {
		definitions = p.definitions
	}
	rest.AnswerCheck(n.Found, definitions, outcome)
	if outcome.Verdict == provider.Applied {
		outcome.Response.Body = []byte(`{"data":{"` + n.FoundFor + `":` + string(outcome.Response.Body) + `}}`)
	}
}

// judgeFind turns the reply to a step's query into its answer.
func (p *Provider) judgeFind(finder *provider.Finder, reply gjson.Result, outcome *provider.Outcome) {
	if warning := searchWarning(reply); warning != "" {
		outcome.Verdict, outcome.Reason = provider.Refused, warning
		return
	}
	rest.AnswerFind(finder, p.definitions, outcome.Response.Body, outcome)
}

// searchWarning returns the first search warning in a reply, or "". The warning is the only sign that
// Shopify ignored a filter that it does not know, and returned every record.
func searchWarning(reply gjson.Result) string {
	for _, search := range reply.Get("extensions.search").Array() {
		for _, warning := range search.Get("warnings").Array() {
			return "Shopify ignored the search field " + warning.Get("field").Str + ": " + warning.Get("message").Str
		}
	}
	return ""
}
