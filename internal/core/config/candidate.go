package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// Candidate is a route of a config file that is not in force, with all that it needs from the machine that has the file.
// A running server can try it, and reads no file or variable of its own to do so.
type Candidate struct {
	// Routes has the route and those that it follows, with each ${NAME} expanded.
	Routes  map[string]Settings
	JQFiles []string
	// Files has the text of the jq files and the GraphQL files, under their names in the config.
	Files map[string]string
}

// ReadCandidate reads one route of a config file. It takes variables from that file's secrets, and then from those of the
// config in force, so that an edited copy of a config needs no copy of the secrets.
func ReadCandidate(path, pathInForce, routeName string) (*Candidate, error) {
	env := environment{}
	for _, configPath := range []string{pathInForce, path} {
		variables, err := loadEnvironment(configPath)
		if err != nil {
			return nil, err
		}
		maps.Copy(env, variables)
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	candidate, err := env.parseCandidate(text, filepath.Dir(path), routeName)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return candidate, nil
}

func (env environment) parseCandidate(text []byte, folder, routeName string) (*Candidate, error) {
	var typed Config
	var untyped struct{ Routes map[string]map[string]any }
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&typed); err != nil {
		return nil, withLineNumber(err)
	}
	if err := toml.Unmarshal(text, &untyped); err != nil {
		return nil, withLineNumber(err)
	}
	name, _ := SharedName(routeName)
	if typed.Routes[name] == nil {
		return nil, fmt.Errorf("there is no route %q; the config has %s", name, Names(typed.Routes))
	}
	if err := env.expandAll(reflect.ValueOf(typed.JQFiles)); err != nil {
		return nil, err
	}
	candidate := &Candidate{Routes: map[string]Settings{}, JQFiles: typed.JQFiles, Files: map[string]string{}}
	files := slices.Clone(typed.JQFiles)
	// The loop follows after from route to route, and ends if that leads in a circle.
	for ; typed.Routes[name] != nil && candidate.Routes[name] == nil; name = typed.Routes[name].After {
		settings, err := env.settingsOf(untyped.Routes[name])
		if err != nil {
			return nil, err
		}
		if err := env.expandAll(reflect.ValueOf(typed.Routes[name])); err != nil {
			return nil, err
		}
		candidate.Routes[name] = settings
		for _, document := range typed.Routes[name].documentFiles() {
			files = append(files, *document)
		}
	}
	for _, file := range files {
		text, err := readText(pathFrom(folder, file))
		if err != nil {
			return nil, err
		}
		candidate.Files[file] = string(text)
	}
	return candidate, nil
}

// WithCandidate returns a config that has the targets of c, and only the candidate's routes. It does not change c.
func (c *Config) WithCandidate(candidate *Candidate) (*Config, error) {
	next := &Config{Targets: c.Targets, Routes: map[string]*Route{}, Reconcile: map[string]*Reconcile{}}
	for _, file := range candidate.JQFiles {
		var err error
		next.definitions, err = next.definitions.With(candidate.Files[file])
		if err != nil {
			return nil, fmt.Errorf("jq_files: %s: %w", file, err)
		}
	}
	for _, name := range sortedKeys(candidate.Routes) {
		route, err := candidate.route(name)
		if err != nil {
			return nil, err
		}
		route.fillDefaults(c.Targets[route.From].IsRESTSource())
		route.Definitions, next.Routes[name] = next.definitions, route
		for _, target := range append(route.Destinations(), route.From) {
			if c.Targets[target] == nil && target != "" && target != sameShop && !isPattern(target) {
				return nil, fmt.Errorf("a route is tried with the targets that are in force, and %s is not one of them; add that target first", target)
			}
		}
	}
	var p problems
	next.validateRoutes(&p)
	if p == nil {
		next.separateShared()
		next.copySharedTo(&p, sortedKeys(next.Targets))
	}
	return next, errors.Join(p...)
}

// route decodes one of the candidate's routes, with each GraphQL file's text in place of its name.
func (c *Candidate) route(name string) (*Route, error) {
	route := &Route{}
	var p problems
	for _, key := range sortedKeys(c.Routes[name]) {
		err := setKey(route, key, c.Routes[name][key])
		p.require(err == nil, "routes."+name+"."+key, "%v", err)
	}
	if p != nil {
		return nil, errors.Join(p...)
	}
	for _, step := range route.Steps {
		step.lines = map[string]int{} // Locate then names the step, with no line.
	}
	for _, document := range route.documentFiles() {
		p.require(isInlineGraphQL(c.Files[*document]), "routes."+name, "%s holds no GraphQL", *document)
		*document = c.Files[*document]
	}
	return route, errors.Join(p...)
}
