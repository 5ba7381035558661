package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// maxAdded is how many targets may be added through the API.
const maxAdded = 10_000

// Settings holds the keys of one [targets.NAME] section, each with its value as JSON.
type Settings map[string]json.RawMessage

// ReadSettings parses the TOML of a [targets.NAME] section, without its heading, and expands each ${NAME}
// from the environment.
func ReadSettings(text []byte) (settings Settings, err error) {
	var keys map[string]any
	if err := toml.NewDecoder(asUTF8(text)).Decode(&keys); err != nil {
		return nil, withLineNumber(err)
	}
	return environment{}.settingsOf(keys)
}

// settingsOf expands each ${NAME} in the keys of a section, and gives their values as JSON.
func (env environment) settingsOf(keys map[string]any) (Settings, error) {
	if err := env.expandAll(reflect.ValueOf(keys)); err != nil {
		return nil, err
	}
	settings := Settings{}
	for key, value := range keys {
		var err error
		settings[key], err = json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return settings, nil
}

// Unset is the value that makes Settings.With remove a key.
var Unset = json.RawMessage("null")

// RenamedFrom returns the name in renamed_from, or "" if there is none. It ignores a value that is not
// text, which Settings.Target refuses.
func (s Settings) RenamedFrom() (name string) {
	_ = json.Unmarshal(s["renamed_from"], &name)
	return name
}

// With returns the settings with some keys replaced. A null removes its key.
func (s Settings) With(changes Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return merged
}

// Target converts the settings to a Target, by the same rules as a section of the config file.
func (s Settings) Target() (*Target, error) {
	var p problems
	target := &Target{Added: true}
	for _, key := range sortedKeys(s) {
		err := setKey(target, key, s[key])
		p.require(err == nil, key, "%v", err)
	}
	return target, errors.Join(p...)
}

// setKey decodes one key's JSON value into a section. The value is converted to TOML first, so that the
// struct's TOML tags are the only definition of the keys. No error quotes the value, which may be a
// secret.
func setKey(section any, key string, encoded json.RawMessage) error {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var text bytes.Buffer
	if decoder.Decode(&value) != nil || toml.NewEncoder(&text).SetMarshalJSONNumbers(true).Encode(map[string]any{key: value}) != nil {
		return errors.New("the config file could not hold this value")
	}
	if variableReference.Match(text.Bytes()) {
		return errors.New("the API does not read the server's environment; give the value itself, or put it in a template")
	}
	err := toml.NewDecoder(&text).DisallowUnknownFields().Decode(section)
	if _, unknown := errors.AsType[*toml.StrictMissingError](err); unknown {
		return errors.New("this key, or one inside it, is unknown; see docs/reference/configuration.md")
	}
	if err != nil {
		return errors.New(tomlReason(err))
	}
	return nil
}

// WithAdded returns a copy of the config with the file's targets and the given added targets, in place of
// any that were added before. It changes neither c nor added.
func (c *Config) WithAdded(added map[string]*Target) (*Config, error) {
	next := *c
	next.Targets, next.Routes, next.Reconcile = map[string]*Target{}, map[string]*Route{}, map[string]*Reconcile{}
	for name, target := range c.Targets {
		if !target.Added {
			next.Targets[name] = target
		}
	}
	for name, route := range c.Routes {
		if next.Targets[route.From] != nil {
			next.Routes[name] = route
		}
	}
	for name, r := range c.Reconcile {
		if next.Targets[r.Target] != nil {
			next.Reconcile[name] = r
		}
	}

	if len(added) > maxAdded {
		return nil, fmt.Errorf("one Waybill takes up to %d added targets; remove some, or run another", maxAdded)
	}
	var p problems
	for name, given := range added {
		key, target := "targets."+name, new(*given)
		p.require(next.Targets[name] == nil, key, "the config file has a target of this name too")
		target.inherit(c.Templates[target.Template])
		target.fillDefaults()
		target.Definitions = c.definitions
		next.Targets[name] = target
		next.validateTarget(&p, name)
	}
	next.validateRefreshTokens(&p)
	next.copySharedTo(&p, slices.Collect(maps.Keys(added)))
	return &next, errors.Join(p...)
}

// inherit takes from a template, which may be nil, each key that the target leaves out.
func (t *Target) inherit(template *Target) {
	if template == nil {
		return
	}
	own, inherited := reflect.ValueOf(t).Elem(), reflect.ValueOf(template).Elem()
	for i := range own.NumField() {
		if own.Field(i).IsZero() {
			own.Field(i).Set(inherited.Field(i))
		}
	}
}
