package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultFile is the config's name, unless another is given.
const DefaultFile = "waybill.toml"

// Load reads a config file, and the secrets file beside it if there is one. Relative paths in the config
// start from the config file's folder.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	env, err := loadEnvironment(path)
	if err != nil {
		return nil, err
	}
	config, err := env.parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	jqText, err := config.readFiles(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config.Digest = fmt.Sprintf("%x", sha256.Sum256(append(text, jqText...)))
	config.File, err = filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config.resolvePaths(filepath.Dir(path))
	return config, nil
}

// resolvePaths starts each of the config's relative paths from a folder.
func (c *Config) resolvePaths(folder string) {
	// It is a set because the copies of a shared route have the same steps, whose paths must get the folder only once.
	paths := map[*string]bool{&c.Database: true, &c.TLS.Cert: true, &c.TLS.Key: true, &c.WebhookTLS.Cert: true, &c.WebhookTLS.Key: true}
	for _, feed := range c.Feeds {
		paths[&feed.Folder] = true
	}
	for _, route := range c.allRoutes() {
		for _, file := range route.documentFiles() {
			paths[file] = true
		}
	}
	for path := range paths {
		if *path != "" && !strings.Contains(*path, "://") {
			*path = pathFrom(folder, *path)
		}
	}
}

// pathFrom returns a path as it is if that is absolute, and otherwise starts it from a folder.
func pathFrom(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// readFiles reads the files that the config names, which completes its fingerprint. It returns the text of the jq files.
func (c *Config) readFiles(folder string) (jqText []byte, err error) {
	jqText, err = c.readJQFiles(folder)
	if err != nil {
		return nil, err
	}
	c.addGraphQLFiles(folder)
	c.fingerprint = c.written.fingerprint()
	return jqText, nil
}

// DiffersFrom reports whether the config was read from a file whose digest is not the given one.
func (c *Config) DiffersFrom(digest string) bool { return c.Digest != "" && c.Digest != digest }

// Parse reads the text of a config file. Relative paths in it start from the working directory.
func Parse(text []byte) (*Config, error) {
	config, err := environment{}.parse(text)
	if err != nil {
		return nil, err
	}
	if _, err := config.readFiles("."); err != nil {
		return nil, err
	}
	return config, nil
}

func (env environment) parse(text []byte) (*Config, error) {
	var config Config
	text, err := io.ReadAll(asUTF8(text))
	if err != nil {
		return nil, err
	}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&config); err != nil {
		return nil, withLineNumber(err)
	}
	config.numberStepLines(text)
	if err := env.expandAll(reflect.ValueOf(&config)); err != nil {
		return nil, err
	}
	config.written, err = env.readSections(text)
	if err != nil {
		return nil, err
	}
	config.EncryptionKey = env.get(encryptionKeyVariable)
	config.fillDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	var p problems
	config.separateShared()
	config.copySharedTo(&p, sortedKeys(config.Targets))
	if p != nil {
		return nil, errors.Join(p...)
	}
	return &config, nil
}

// asUTF8 drops a byte order mark, and converts text that the mark shows to be UTF-16.
func asUTF8(text []byte) io.Reader {
	return transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop))
}

// withLineNumber rewrites a TOML error to give the line's number. It does not quote the line, which may
// hold a secret.
func withLineNumber(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var problems []error
		for _, problem := range unknown.Errors {
			line, _ := problem.Position()
			problems = append(problems, fmt.Errorf("line %d: unknown key %s; see docs/reference/configuration.md", line, strings.Join(problem.Key(), ".")))
		}
		return errors.Join(problems...)
	}
	if problem, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := problem.Position()
		return fmt.Errorf("line %d: %s", line, tomlReason(problem))
	}
	return err
}

func tomlReason(problem error) string { return strings.TrimPrefix(problem.Error(), "toml: ") }
