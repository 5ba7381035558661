package shopify

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/waybill/waybill/internal/providers/rest"
)

// maxSelections bounds a document once its fragments are expanded, which can
// multiply its size many times over.
const maxSelections = 20_000

// document is a GraphQL request, with the operation that will run picked out.
type document struct {
	body      []byte // JSON
	text      string
	layout    layout
	operation *ast.OperationDefinition
	fragments ast.FragmentDefinitionList
	variables map[string]gjson.Result
	// fields is the operation's selection, as the server will see it.
	fields []*selection

	// selections counts the selections expanded so far, to hold them to maxSelections.
	selections int
}

// selection is one field, with fragments expanded and skipped fields left out.
type selection struct {
	// occurrences are the places where the document selects this field. They share a response key, so the
	// server merges them and runs the field once.
	occurrences []*ast.Field
	children    []*selection
}

func (s *selection) name() string { return s.occurrences[0].Name }
func (s *selection) key() string  { return s.occurrences[0].Alias }

// parseRequest parses the body of a GraphQL request, which is JSON or, under application/graphql, the bare
// document.
func parseRequest(header http.Header, body []byte) (*document, error) {
	if !utf8.Valid(body) {
		return nil, errors.New("the body is not UTF-8; encode it so")
	}
	if err := rest.CheckNesting(body); err != nil {
		return nil, err
	}
	if strings.HasPrefix(header.Get("Content-Type"), "application/graphql") && !gjson.ValidBytes(body) {
		body, _ = sjson.SetBytes(nil, "query", string(body))
	}
	members, err := readMembers(body)
	if err != nil {
		return nil, err
	}
	d := &document{body: body, text: members["query"].Str}
	d.variables, err = readVariables(members["variables"])
	if err != nil {
		return nil, err
	}
	d.layout, err = scan(d.text)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ParseQuery(&ast.Source{Name: "query", Input: d.text})
	if err != nil {
		return nil, fmt.Errorf("the GraphQL is not valid: %w", err)
	}
	d.fragments = parsed.Fragments
	d.operation, err = pickOperation(parsed.Operations, members["operationName"].Str)
	if err != nil {
		return nil, err
	}
	d.fields, err = d.expand([]ast.SelectionSet{d.operation.SelectionSet}, 0)
	return d, err
}

// parseText parses a document that has no values for its variables.
func parseText(text string) (*document, error) {
	return parseRequest(nil, GraphQL("", text, JSON(nil)).Body)
}

func readMembers(body []byte) (map[string]gjson.Result, error) {
	if err := rest.CheckJSON(body); err != nil {
		return nil, err
	}
	members, err := uniqueMembers(gjson.ParseBytes(body))
	if err == nil && strings.TrimSpace(members["query"].Str) == "" {
		err = errors.New(`the body must be a JSON object with a GraphQL document in "query"`)
	}
	return members, err
}

func readVariables(variables gjson.Result) (map[string]gjson.Result, error) {
	if variables.Type == gjson.String && variables.Str != "" { // some clients encode them twice
		if err := rest.CheckJSON([]byte(variables.Str)); err != nil {
			return nil, fmt.Errorf(`"variables": %w`, err)
		}
		variables = gjson.Parse(variables.Str)
	}
	// PHP writes an empty object as [].
	if !variables.IsObject() && variables.String() != "" && variables.Raw != "[]" {
		return nil, errors.New(`"variables" must be a JSON object`)
	}
	return uniqueMembers(variables)
}

// uniqueMembers returns an object's members by name. It refuses a name that is given twice, as parsers
// differ on which value counts.
func uniqueMembers(object gjson.Result) (map[string]gjson.Result, error) {
	members := map[string]gjson.Result{}
	if !object.IsObject() {
		return members, nil
	}
	for name, value := range object.ForEach {
		if _, repeated := members[name.Str]; repeated {
			return nil, fmt.Errorf("the body gives %q twice; keep one", name.Str)
		}
		members[name.Str] = value
	}
	return members, nil
}

func pickOperation(operations ast.OperationList, name string) (*ast.OperationDefinition, error) {
	operation := operations.ForName(name)
	switch {
	case len(operations) == 0:
		return nil, errors.New("the GraphQL document has no query or mutation")
	case name == "" && len(operations) > 1:
		return nil, errors.New(`the document has several operations; name one in "operationName"`)
	case operation == nil:
		return nil, fmt.Errorf("the document has no operation named %q", name)
	case operation.Operation == ast.Subscription:
		return nil, errors.New("the Admin API has no subscriptions; send a query or a mutation")
	}
	return operation, nil
}

// expand merges selection sets into one tree of fields.
func (d *document) expand(sets []ast.SelectionSet, depth int) (merged []*selection, err error) {
	byKey := map[string]*selection{}
	for _, set := range sets {
		err := d.visit(set, depth, func(field *ast.Field) {
			if byKey[field.Alias] == nil {
				byKey[field.Alias] = &selection{}
				merged = append(merged, byKey[field.Alias])
			}
			byKey[field.Alias].occurrences = append(byKey[field.Alias].occurrences, field)
		})
		if err != nil {
			return nil, err
		}
	}
	for _, s := range merged {
		var below []ast.SelectionSet
		for _, field := range s.occurrences {
			below = append(below, field.SelectionSet)
		}
		s.children, err = d.expand(below, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// visit calls found for each field of a set and of its fragments.
func (d *document) visit(set ast.SelectionSet, depth int, found func(*ast.Field)) (err error) {
	d.selections += len(set)
	if depth > rest.MaxNesting || d.selections > maxSelections {
		return fmt.Errorf("with its fragments expanded, the document is past the limit of %d levels or %d fields; look for a fragment that includes itself",
			rest.MaxNesting, maxSelections)
	}
	for _, item := range set {
		switch item := item.(type) {
		case *ast.Field:
			if d.includes(item.Directives) {
				found(item)
			}
		case *ast.InlineFragment:
			if d.includes(item.Directives) {
				err = d.visit(item.SelectionSet, depth+1, found)
			}
		case *ast.FragmentSpread:
			if fragment := d.fragments.ForName(item.Name); fragment == nil {
				err = fmt.Errorf("the fragment %s is not defined; add it to the document", item.Name)
			} else if d.includes(item.Directives) {
				err = d.visit(fragment.SelectionSet, depth+1, found)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// includes reports whether @skip and @include leave a selection in the document.
func (d *document) includes(directives ast.DirectiveList) bool {
	if skip := directives.ForName("skip"); skip != nil && d.scalar(skip.Arguments, "if").Type == gjson.True {
		return false
	}
	include := directives.ForName("include")
	return include == nil || d.scalar(include.Arguments, "if").Type != gjson.False
}

// CheckMutation refuses a document that is not one mutation operation.
func CheckMutation(document string) error { return checkOperation(document, ast.Mutation) }

// CheckQuery refuses a document that could not be sent as a read.
func CheckQuery(document string) error { return checkOperation(document, ast.Query) }

func checkOperation(document string, kind ast.Operation) error {
	doc, err := parseText(document)
	if err == nil && doc.operation.Operation != kind {
		return fmt.Errorf("it must hold a %s", kind)
	}
	return err
}
