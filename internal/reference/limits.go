package main

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/waybill/waybill/internal/lib/english"
)

// constants reads limits from the source, so that a package need not export one for the manual's sake. It keeps
// the expression of each constant that it has seen, by a name such as "core/provider.MaxBody", whose path starts from internal.
type constants map[string]string

// timeUnits turns the units of a duration into numbers, so that it can be evaluated with no import.
var timeUnits = strings.NewReplacer(
	"time.Millisecond", fmt.Sprint(int64(time.Millisecond)), "time.Second", fmt.Sprint(int64(time.Second)),
	"time.Minute", fmt.Sprint(int64(time.Minute)), "time.Hour", fmt.Sprint(int64(time.Hour)),
)

func (c constants) value(name string) (int64, error) {
	if c[name] == "" {
		folder := strings.TrimSuffix(name, filepath.Ext(name))
		if err := c.readPackage(folder); err != nil {
			return 0, fmt.Errorf("read the package of %s: %w", name, err)
		}
	}
	if c[name] == "" {
		return 0, fmt.Errorf("there is no constant %s; give its present name in pages/limits.md.tmpl", name)
	}
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, "int64("+timeUnits.Replace(c[name])+")")
	if err != nil {
		return 0, fmt.Errorf("evaluate %s: %w", name, err)
	}
	value, _ := constant.Int64Val(result.Value)
	return value, nil
}

func (c constants) readPackage(folder string) error {
	paths, err := filepath.Glob(filepath.Join(root, "internal", folder, "*.go"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
				c.addGroup(folder, group)
			}
		}
	}
	return nil
}

func (c constants) addGroup(folder string, group *ast.GenDecl) {
	for _, spec := range group.Specs {
		spec := spec.(*ast.ValueSpec)
		for i, value := range spec.Values {
			c[folder+"."+spec.Names[i].Name] = types.ExprString(value)
		}
	}
}

func (c constants) count(name string) (string, error) {
	value, err := c.value(name)
	return humanize.Comma(value), err
}

// size and time give a constant in the largest unit that divides it, so that no limit is rounded.
func (c constants) size(name string) (string, error) {
	value, err := c.value(name)
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if bytes := int64(1) << (30 - 10*i); value%bytes == 0 {
			return fmt.Sprint(value/bytes, " ", unit), err
		}
	}
	return humanize.Comma(value) + " bytes", err
}

func (c constants) time(name string) (string, error) {
	value, err := c.value(name)
	length := time.Duration(value)
	const day = 24 * time.Hour
	switch {
	case length > day && length%day == 0:
		return english.Count(int(length/day), "day"), err
	case length%time.Hour == 0:
		return english.Count(int(length/time.Hour), "hour"), err
	case length%time.Minute == 0:
		return english.Count(int(length/time.Minute), "minute"), err
	case length%time.Second == 0:
		return english.Count(int(length/time.Second), "second"), err
	}
	return length.String(), err
}
