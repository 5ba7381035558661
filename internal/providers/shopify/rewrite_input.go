package shopify

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
)

// listItem is a value for a list inside an input object.
type listItem struct {
	list          string
	typeName      string
	literal, json string
}

// appendItem adds to a list in one of a field's arguments, wherever the caller
// wrote that list. The item goes last, so the indexes in error paths still hold.
// It changes nothing, and returns false, if the change would reach other inputs too.
func (r *rewrite) appendItem(field *selection, argument string, item listItem) bool {
	if len(field.occurrences) > 1 {
		return false
	}
	input := field.occurrences[0].Arguments.ForName(argument).Value
	if input.Kind == ast.Variable {
		return r.editVariable(field, input.Raw, func(input gjson.Result) string {
			edited, _ := sjson.SetRaw(input.Raw, item.list, appendJSON(input.Get(item.list), item.json))
			return edited
		})
	}
	if list := input.Children.ForName(item.list); list != nil && list.Kind == ast.Variable {
		return r.editVariable(field, list.Raw, func(list gjson.Result) string { return appendJSON(list, item.json) })
	}

	value := item.literal
	if len(r.operation.VariableDefinitions) > 0 { // the lines of a bulk job must keep one document
		value = r.addVariable("waybillStamp", item.typeName+"!", item.json)
	}
	r.appendInline(input, item.list, value)
	return true
}

// setString sets a member of an input object in one of a field's arguments, wherever the caller wrote that
// object. It changes nothing, and returns false, if the change would reach other inputs too.
func (r *rewrite) setString(field *selection, argument, member, text string) bool {
	if len(field.occurrences) > 1 {
		return false
	}
	input, value := field.occurrences[0].Arguments.ForName(argument).Value, string(JSON(text))
	if input.Kind == ast.Variable {
		return r.editVariable(field, input.Raw, func(input gjson.Result) string {
			edited, _ := sjson.SetRaw(input.Raw, member, value)
			return edited
		})
	}
	old := input.Children.ForName(member)
	if old != nil && old.Kind == ast.Variable {
		return r.editVariable(field, old.Raw, func(gjson.Result) string { return value })
	}

	if len(r.operation.VariableDefinitions) > 0 { // the lines of a bulk job must keep one document
		value = r.addVariable("waybillStamp", "String!", value)
	}
	if old == nil {
		r.insert(input.Position.Start+1, member+": "+value+", ")
	} else {
		r.edits[r.extent(old)] = value
	}
	return true
}

func (r *rewrite) appendInline(input *ast.Value, name, value string) {
	list := input.Children.ForName(name)
	if list == nil {
		r.insert(input.Position.Start+1, name+": ["+value+"], ")
		return
	}
	switch at := r.extent(list); list.Kind {
	case ast.NullValue:
		r.edits[at] = "[" + value + "]"
	case ast.ListValue:
		r.insert(at.end-1, ", "+value)
	default: // one value stands for a list of one
		r.insert(at.start, "[")
		r.insert(at.end, ", "+value+"]")
	}
}

// extent returns where a value starts and ends.
func (d *document) extent(value *ast.Value) span {
	start := value.Position.Start
	tokens := lexer.New(&ast.Source{Input: string([]rune(d.text)[start:])})
	for depth := 0; ; {
		token, _ := tokens.ReadToken() // The whole document has been parsed already, so this cannot fail.
		switch token.Kind {
		case lexer.BraceL, lexer.BracketL:
			depth++
		case lexer.BraceR, lexer.BracketR:
			depth--
		}
		if depth == 0 {
			return span{start, start + token.Pos.End}
		}
	}
}

func appendJSON(list gjson.Result, item string) string {
	var items []string
	for _, existing := range list.Array() {
		items = append(items, existing.Raw)
	}
	return "[" + strings.Join(append(items, item), ",") + "]"
}

// editVariable gives a variable a new value, provided that the field uses the variable in exactly one
// place. It reports whether it did.
func (r *rewrite) editVariable(field *selection, name string, edit func(gjson.Result) string) bool {
	uses := 0
	for _, argument := range field.occurrences[0].Arguments {
		uses += countMentions(argument.Value, name)
	}
	defined := r.operation.VariableDefinitions.ForName(name)
	if uses != 1 || defined == nil || passesVariable(field.children, name) {
		return false
	}
	value, given := r.variables[name]
	if !given && defined.DefaultValue != nil {
		value = gjson.ParseBytes(r.appendValue(nil, defined.DefaultValue, maxArguments))
	}
	r.newVariables[name] = edit(value)
	return true
}

// addVariable defines one more variable in an operation that has some, and returns how to refer to it.
func (r *rewrite) addVariable(name, typeName, value string) string {
	name = r.unusedName(name)
	r.insert(r.layout.parenthesesAfter(r.operation.Position).start+1, "$"+name+": "+typeName+", ")
	r.operation.VariableDefinitions = append(r.operation.VariableDefinitions, &ast.VariableDefinition{Variable: name})
	r.newVariables[name] = value
	return "$" + name
}
