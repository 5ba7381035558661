package shopify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/waybill/waybill/internal/core/provider"
)

const (
	keyArgument = "idempotencyKey"
	// maxLabelled is how many of a document's field names its label shows.
	maxLabelled = 4
)

// mutation is one top-level field of a mutation document.
type mutation struct {
	*selection
	facts
	arguments gjson.Result
}

// prepareGraphQL plans a GraphQL request. A query is sent as it is, and a mutation is completed by
// planWrite.
func (p *Provider) prepareGraphQL(req provider.Request, version string, key provider.Key) (provider.Plan, error) {
	doc, err := parseRequest(req.Header, req.Body)
	if err != nil {
		return provider.Plan{}, err
	}
	req.Header = req.Header.Clone()
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set("Content-Type", "application/json")
	if req.Finder != nil {
		req.Header.Set(searchDebugHeader, "1")
	}
	req.Body = doc.body

	mutations, err := doc.mutations(version)
	if err != nil {
		return provider.Plan{}, err
	}
	plan := provider.Plan{Request: req, Safety: provider.Read, Operation: operationLabel(doc.fields), Demand: estimate(doc, mutations)}
	if len(mutations) == 0 {
		return plan, nil
	}
	return plan, p.planWrite(&plan, doc, mutations, key)
}

// mutations returns the top-level fields of a mutation document with their arguments, and nil for a query.
func (d *document) mutations(version string) (all []mutation, err error) {
	if d.operation.Operation != ast.Mutation {
		return nil, nil
	}
	bytesLeft := maxArguments
	for _, field := range d.fields {
		if field.name() == "__typename" {
			continue
		}
		for _, occurrence := range field.occurrences {
			if occurrence.Name != field.name() || len(occurrence.Arguments) != len(field.occurrences[0].Arguments) {
				return nil, fmt.Errorf("two different mutations answer to %s; give each its own alias", field.key())
			}
			if len(occurrence.SelectionSet) == 0 {
				return nil, fmt.Errorf("%s selects nothing; add a selection, such as { userErrors { message } }", field.name())
			}
		}
		m := mutation{selection: field, facts: factsFor(field.name(), version)}
		m.arguments, err = d.arguments(field, bytesLeft)
		if err != nil {
			return nil, err
		}
		bytesLeft -= len(m.arguments.Raw)
		all = append(all, m)
	}
	return all, nil
}

// planWrite fills in a write's safety class, order keys and check. It rewrites the document to carry
// idempotency keys, and to select what Judge needs.
func (p *Provider) planWrite(plan *provider.Plan, doc *document, mutations []mutation, key provider.Key) (err error) {
	changes := doc.rewrite()
	var n notes
	for _, m := range mutations {
		hasKey, ownKey, err := p.addKey(changes, m, key)
		if err != nil {
			return err
		}
		note := fieldNote{Key: m.key(), Name: m.name(), Safety: p.safetyOf(m, hasKey), Divisible: isDivisible(m)}
		if len(mutations) == 1 { // A check can prove the result of only one mutation.
			p.chooseCheck(plan, changes, m, key, &note)
		}
		note.Ensures = plan.Request.Repeatable && m.name() == "metafieldDefinitionCreate"
		note.selectErrors(changes, m)
		note.selectPartialEvidence(changes, m)
		note.selectResults(changes, m)
		note.selectJobs(changes, m)
		n.Fields = append(n.Fields, note)

		plan.Safety = lessSafe(plan.Safety, note.Safety)
		plan.UsesKey = plan.UsesKey || hasKey
		plan.Blind = plan.Blind || isBlind(m)
		plan.OwnKey = cmp.Or(plan.OwnKey, ownKey)
		plan.Demand.Quota = cmp.Or(plan.Demand.Quota, quotaOf(m))
		plan.Resources = append(plan.Resources, resourcesOf(m)...)
	}
	plan.Resources = distinct(plan.Resources)
	plan.Notes, err = json.Marshal(n)
	if err != nil {
		return fmt.Errorf("encode the plan's notes: %w", err)
	}
	plan.Request.Body, err = changes.apply()
	return err
}

// addKey gives a mutation an idempotency key if it takes one and has none. It reports whether a key
// protects the mutation, and returns the key in the caller's own directive, if there is one.
func (p *Provider) addKey(changes *rewrite, m mutation, key provider.Key) (hasKey bool, ownKey string, err error) {
	// Shopify does not document the scope of a key, so the derived key includes both the shop and the mutation.
	derived := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "waybill:%s:%s:%s:%s", p.domain, m.key(), m.name(), key.Value)).String()

	for _, occurrence := range m.occurrences {
		directive := occurrence.Directives.ForName("idempotent")
		if directive == nil {
			continue
		}
		ownKey = changes.scalar(directive.Arguments, "key").Str
		if strings.TrimSpace(ownKey) == "" {
			return false, "", fmt.Errorf("the @idempotent key of %s is blank; give it a value, or remove the directive and Waybill will add one", m.name())
		}
		if key.Renewed {
			changes.replaceKey(directive, derived)
		}
	}
	switch {
	case ownKey != "":
		// What the directive does on a mutation that does not take it is unknown.
		return m.takesDirective, ownKey, nil
	case m.takesDirective:
		changes.addDirective(m.selection, derived)
		return true, "", nil
	case m.keyPath == keyArgument && !m.arguments.Get(keyArgument).Exists() && len(m.occurrences[0].Arguments) > 0:
		changes.addKeyArgument(m.selection, derived)
		return true, "", nil
	}
	return m.keyPath != "" && strings.TrimSpace(m.arguments.Get(m.keyPath).Str) != "", "", nil
}

// operationLabel returns the names of a document's first top-level fields, by which lists of writes show
// it.
func operationLabel(fields []*selection) string {
	var names []string
	for _, field := range fields {
		names = append(names, field.name())
	}
	names = distinct(names)
	if len(names) > maxLabelled {
		names = append(names[:maxLabelled], "…")
	}
	return strings.Join(names, ", ")
}

// distinct drops repeats and keeps the order.
func distinct(values []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(value string) bool {
		repeat := seen[value]
		seen[value] = true
		return repeat
	})
}
