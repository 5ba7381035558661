package graphql

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/vektah/gqlparser/v2/ast"
)

// variables holds the JSON text of each variable that has a value. Inputs stay text from the
// request to the resolver, since a map would lose their order and a float their digits.
type variables map[string]string

func (s *Schema) variables(defs ast.VariableDefinitionList, given gjson.Result) (variables, []*Error) {
	vars := variables{}
	var errs []*Error
	for _, def := range defs {
		value := given.Get(def.Variable)
		if !value.Exists() && def.DefaultValue != nil {
			value = gjson.Parse(vars.substitute(def.DefaultValue))
		}
		if !value.Exists() && !def.Type.NonNull {
			continue
		}
		text, err := s.coerce(value, def.Type)
		if err != nil {
			errs = append(errs, Errorf("INVALID_VARIABLE",
				"Variable $%s of type %s was provided invalid value: %v", def.Variable, def.Type, err))
		}
		vars[def.Variable] = text
	}
	return vars, errs
}

// substitute writes a value from the document as JSON. A variable with no value gives "".
func (vars variables) substitute(v *ast.Value) string {
	var parts []string
	switch v.Kind {
	case ast.Variable:
		return vars[v.Raw]
	case ast.StringValue, ast.BlockValue, ast.EnumValue:
		return quote(v.Raw)
	case ast.ListValue:
		for _, child := range v.Children {
			parts = append(parts, cmp.Or(vars.substitute(child.Value), "null"))
		}
		return list(parts)
	case ast.ObjectValue:
		for _, child := range v.Children {
			if text := vars.substitute(child.Value); text != "" {
				parts = append(parts, member(child.Name, text))
			}
		}
		return object(parts)
	default:
		return v.Raw
	}
}

// coerce checks a JSON value against an input type and returns it in that type's shape.
func (s *Schema) coerce(v gjson.Result, t *ast.Type) (string, error) {
	if v.Type == gjson.Null {
		if t.NonNull {
			return "", errors.New("expected a value, not null")
		}
		return "null", nil
	}
	if t.Elem != nil {
		return s.coerceList(v, t.Elem)
	}
	def := s.Types[t.NamedType]
	switch {
	case def.Kind == ast.InputObject && v.IsObject():
		return s.coerceObject(v, def)
	case def.Kind == ast.Enum && def.EnumValues.ForName(v.Str) != nil:
		return v.Raw, nil
	case def.Kind == ast.Scalar && s.isScalar(v, def.Name):
		if def.Name == "ID" && v.Type == gjson.Number {
			return quote(v.Raw), nil
		}
		return v.Raw, nil
	}
	return "", fmt.Errorf("%.60s is not a valid %s", v.Raw, def.Name)
}

func (s *Schema) coerceList(v gjson.Result, elem *ast.Type) (string, error) {
	items := v.Array() // A lone value counts as a list of one, in gjson as in GraphQL.
	parts := make([]string, len(items))
	for i, item := range items {
		var err error
		if parts[i], err = s.coerce(item, elem); err != nil {
			return "", fmt.Errorf("%d: %w", i, err)
		}
	}
	return list(parts), nil
}

func (s *Schema) coerceObject(v gjson.Result, def *ast.Definition) (string, error) {
	var members []string
	nulls := 0
	for name, value := range v.ForEach {
		field := def.Fields.ForName(name.Str)
		if field == nil {
			return "", fmt.Errorf("%s: field is not defined on %s", name.Str, def.Name)
		}
		text, err := s.coerce(value, field.Type)
		if err != nil {
			return "", fmt.Errorf("%s: %w", name.Str, err)
		}
		if value.Type == gjson.Null {
			nulls++
		}
		members = append(members, member(name.Str, text))
	}
	for _, field := range def.Fields {
		if field.Type.NonNull && field.DefaultValue == nil && !v.Get(field.Name).Exists() {
			return "", fmt.Errorf("%s: field is required on %s", field.Name, def.Name)
		}
	}
	if def.Directives.ForName("oneOf") != nil && (len(members) != 1 || nulls > 0) {
		return "", fmt.Errorf("%s takes exactly one field", def.Name)
	}
	return object(members), nil
}

func (s *Schema) isScalar(v gjson.Result, name string) bool {
	switch name {
	case "Boolean":
		return v.IsBool()
	case "Float":
		return v.Type == gjson.Number
	case "Int":
		_, err := strconv.ParseInt(v.Raw, 10, 32)
		return err == nil
	case "String":
		return v.Type == gjson.String
	}
	text := v.Raw
	if v.Type == gjson.String {
		text = v.Str
	} else if v.Type != gjson.Number {
		return false
	}
	valid := s.scalars[name]
	return valid == nil || valid(text)
}

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }

// member needs no escaping because GraphQL names hold only letters, digits and underscores.
func member(name, value string) string { return `"` + name + `":` + value }

func object(members []string) string { return "{" + strings.Join(members, ",") + "}" }

func list(items []string) string { return "[" + strings.Join(items, ",") + "]" }
