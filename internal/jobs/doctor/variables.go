package doctor

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
)

// A variable that is not set where an expression uses it stops the start. This file finds the variables that compile, or
// are never compiled, and yet have no value. Those are only warnings, since such a config may work.

var (
	// variableInBraces matches {$shop}, but not a filter's operator, such as {$ne:null}.
	variableInBraces = regexp.MustCompile(`\{\s*\$\w+[^{}:]*\}`)
	// variableAsValue matches $parent in /orders/$parent or ?id=$parent, but not a parameter's name, such as ?$top=5.
	variableAsValue = regexp.MustCompile(`[/=](\$\w+)`)
	expressionPart  = regexp.MustCompile(`\{[^{}]*\}`)
	usesParent      = regexp.MustCompile(`\$parent\b`)
	usesEnvironment = regexp.MustCompile(`\$ENV\b`)
)

// pathVariables are the variables that the path of a route, a step or a listing may have, beside the results of steps.
var pathVariables = []string{"$topic", "$shop", "$domain", "$parent", "$item", "$identity", "$offset", "$page", "$cursor", "$since", "$since_local"}

type variableWarnings []api.Exam

func (w *variableWarnings) add(detail, remedy string) {
	*w = append(*w, api.Exam{Name: "variables", Status: api.Warn, Detail: detail, Remedy: remedy})
}

// checkVariables returns a warning for each variable in the config file that will have no value.
func checkVariables(cfg *config.Config) []api.Exam {
	var w variableWarnings
	routes := map[string]*config.Route{}
	maps.Copy(routes, cfg.Routes)
	maps.Copy(routes, cfg.SharedRoutes)
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		if _, isCopy := config.SharedName(name); !isCopy {
			w.checkRoute("routes."+name, routes[name], routes[routes[name].After])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Targets)) {
		if target := cfg.Targets[name]; !target.Added {
			w.checkTarget("targets."+name, target)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Templates)) {
		w.checkTarget("templates."+name, cfg.Templates[name])
	}
	return w
}

// checkRoute takes the route that its after names, or nil.
func (w *variableWarnings) checkRoute(key string, route, parent *config.Route) {
	allKeys, _ := json.Marshal(route) // A route holds only what TOML gave it.
	if parent != nil && parent.Remember == "" && usesParent.Match(allKeys) {
		w.add(fmt.Sprintf("%s uses $parent, and routes.%s remembers nothing", key, route.After),
			fmt.Sprintf(`add remember, such as ".id", to routes.%s`, route.After))
	}
	if usesEnvironment.Match(allKeys) {
		w.add(key+" uses $ENV, which is always empty", "write ${NAME}, which is replaced when the config is read")
	}
	variables, paths := slices.Clone(pathVariables), []string{route.Path, route.Compare.Path}
	for _, step := range route.FlowSteps() {
		variables, paths = append(variables, "$"+step.Name), append(paths, step.Path)
		if step.Find != nil {
			paths = append(paths, step.Find.Path)
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		w.checkPath(key, path, variables)
	}
}

func (w *variableWarnings) checkPath(key, path string, variables []string) {
	for _, match := range variableAsValue.FindAllStringSubmatch(expressionPart.ReplaceAllString(path, "x"), -1) {
		if variable := match[1]; slices.Contains(variables, variable) {
			w.add(fmt.Sprintf("%s has %s in a path with no braces, so it is sent as that text", key, variable), "write {"+variable+"}")
		}
	}
}

func (w *variableWarnings) checkTarget(key string, target *config.Target) {
	for _, name := range slices.Sorted(maps.Keys(target.Polls)) {
		w.checkPath(key+".polls."+name, target.Polls[name].Path, pathVariables)
	}
	plainText := map[string]string{"url": target.URL, "probe": target.Probe, "headers": strings.Join(slices.Collect(maps.Values(target.Headers)), "\n")}
	if target.Login != nil {
		plainText["login.path"] = target.Login.Path
	}
	for _, name := range slices.Sorted(maps.Keys(plainText)) {
		if variableInBraces.MatchString(plainText[name]) { // The text is not quoted, since it may be a secret.
			w.add(fmt.Sprintf("%s.%s has a variable in braces, and is sent as it is written", key, name), "write the value itself, or ${NAME} for one from the environment")
		}
	}
}
