package config

import (
	"fmt"
	"io"
	"os"
)

// readJQFiles gives every route and target the definitions in jq_files. It returns the text of all the
// files, for the config's digest.
func (c *Config) readJQFiles(folder string) (all []byte, err error) {
	for _, name := range c.JQFiles {
		path := pathFrom(folder, name)
		text, err := readText(path)
		if err != nil {
			return nil, fmt.Errorf("jq_files: %w", err)
		}
		c.definitions, err = c.definitions.With(string(text))
		if err != nil {
			return nil, fmt.Errorf("jq_files: %s: %w", path, err)
		}
		all = append(all, text...)
		c.written["jq_files"][name] = string(text)
	}
	for _, books := range c.Books {
		books.Definitions = c.definitions
	}
	for _, target := range c.Targets {
		target.Definitions = c.definitions
	}
	for _, route := range c.allRoutes() {
		route.Definitions = c.definitions
	}
	return all, nil
}

func readText(path string) ([]byte, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(asUTF8(saved))
}
