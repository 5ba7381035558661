package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// restartKeys are the top-level keys that a running process cannot take up, because they name what it has opened.
// The nodes of a cluster may each have their own values for them.
var restartKeys = []string{"advertise", "database", "listen", "tls", "webhook_listen", "webhook_tls"}

// How a section differs from one config to the next.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// Change is one difference between two configs. It holds no values, since any value may be a secret.
type Change struct {
	Section string // such as "routes.orders" or "retention"
	Kind    string
	Keys    []string // of a changed section, those that differ
}

// sections is a config as its user wrote it, with no defaults, for comparing with another. It has each key's value as
// JSON, by section and then by key. A top-level key that is not a table is a section whose one key is "".
type sections map[string]map[string]string

// readSections splits the text of a valid config into sections, with its variables expanded. It leaves out the restartKeys.
func (env environment) readSections(text []byte) (sections, error) {
	var keys map[string]any
	if err := toml.Unmarshal(text, &keys); err != nil {
		return nil, withLineNumber(err)
	}
	if err := env.expandAll(reflect.ValueOf(keys)); err != nil {
		return nil, err
	}
	all, hasNamedSections := sections{}, map[string]bool{}
	for field := range reflect.TypeFor[Config]().Fields() {
		hasNamedSections[field.Tag.Get("toml")] = field.Type.Kind() == reflect.Map
	}
	for key, value := range keys {
		key = strings.ToLower(key) // The TOML decoder takes a key in any case.
		named, isTable := value.(map[string]any)
		switch {
		case slices.Contains(restartKeys, key):
		case isTable && hasNamedSections[key]:
			for name, section := range named {
				all.add(key+"."+name, section)
			}
		default:
			all.add(key, value)
		}
	}
	return all, nil
}

func (s sections) add(name string, section any) {
	keys, isTable := section.(map[string]any)
	if !isTable {
		keys = map[string]any{"": section}
	}
	if s[name] == nil {
		s[name] = map[string]string{}
	}
	for key, value := range keys {
		encoded, _ := json.Marshal(value) // Only inf and nan fail, and no key has a use for those.
		s[name][key] = string(encoded)
	}
}

// addGraphQLFiles counts the text of each route's GraphQL files as keys of that route. It must run while their paths
// are still as the config has them, so that the folder in which a node keeps its config makes no difference.
func (c *Config) addGraphQLFiles(folder string) {
	for name, route := range c.allRoutes() {
		section := c.written["routes."+name]
		if section == nil { // A shop's copy of a shared route has no section of its own.
			continue
		}
		for _, file := range route.documentFiles() {
			section[*file], _ = ReadGraphQL(pathFrom(folder, *file)) // Compiling the route reports a missing file.
		}
	}
}

// ChangesFrom returns how the config differs from an older one, in order of sections. It sees the values of variables
// and the text of jq and GraphQL files, and ignores comments, layout and the keys that need a restart.
func (c *Config) ChangesFrom(old *Config) (changes []Change) {
	for _, name := range keysOfBoth(old.written, c.written) {
		before, after := old.written[name], c.written[name]
		switch {
		case before == nil:
			changes = append(changes, Change{Section: name, Kind: Added})
		case after == nil:
			changes = append(changes, Change{Section: name, Kind: Removed})
		case !maps.Equal(before, after):
			keys := slices.DeleteFunc(keysOfBoth(before, after), func(key string) bool { return key == "" || before[key] == after[key] })
			changes = append(changes, Change{Section: name, Kind: Changed, Keys: keys})
		}
	}
	return changes
}

func keysOfBoth[T any](a, b map[string]T) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(sortedKeys(a), sortedKeys(b)...))))
}

// Fingerprint returns eight hex digits that are the same for two configs between which ChangesFrom finds nothing.
// They come from a hash of all the values together, the operator's token included, and so reveal none of them.
func (c *Config) Fingerprint() string { return c.fingerprint }

func (s sections) fingerprint() string {
	encoded, _ := json.Marshal(s) // Text always marshals, and keys come out sorted.
	return fmt.Sprintf("%.4x", sha256.Sum256(encoded))
}

// KeepUntilRestart gives the config the running config's value of each key that only a restart can change, and lists
// those that differed in NeedsRestart.
func (c *Config) KeepUntilRestart(running *Config) {
	for field, value := range reflect.ValueOf(c).Elem().Fields() {
		key, inForce := field.Tag.Get("toml"), reflect.ValueOf(running).Elem().FieldByIndex(field.Index)
		if slices.Contains(restartKeys, key) && !value.Equal(inForce) {
			c.NeedsRestart = append(c.NeedsRestart, key)
			value.Set(inForce)
		}
	}
	if c.EncryptionKey != running.EncryptionKey {
		c.NeedsRestart = append(c.NeedsRestart, encryptionKeyVariable)
		c.EncryptionKey = running.EncryptionKey
	}
}

// String returns the change as a phrase, such as "changed routes.orders (path, transform)".
func (c Change) String() string {
	if len(c.Keys) == 0 {
		return c.Kind + " " + c.Section
	}
	return fmt.Sprintf("%s %s (%s)", c.Kind, c.Section, strings.Join(c.Keys, ", "))
}
