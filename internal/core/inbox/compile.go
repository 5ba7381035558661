package inbox

import (
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/route"
)

// compiledRoutes holds each route's expressions by its name in the config file. Each source has copies of a shared route.
type compiledRoutes map[string]*route.Expressions

// compileAll compiles each route as the file has it, once for all the sources that may get a copy.
func compileAll(cfg *config.Config, providers Providers) (compiled compiledRoutes, err error) {
	written := maps.Clone(cfg.SharedRoutes)
	for name, settings := range cfg.Routes {
		if _, isCopy := config.SharedName(name); !isCopy {
			written[name] = settings
		}
	}
	compiled = compiledRoutes{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if compiled[name], err = compile(written[name], providers); err != nil {
			return nil, fmt.Errorf("routes.%s: %w", name, err)
		}
	}
	return compiled, nil
}

func compile(settings *config.Route, providers Providers) (*route.Expressions, error) {
	if settings.Fetch != "" {
		for _, topic := range settings.Topics {
			if err := providers.CheckFetch(topic, settings.Fetch); err != nil {
				return nil, fmt.Errorf("fetch: %w", err)
			}
		}
	}
	return route.Compile(settings, documents{providers})
}

// documents reads and checks the GraphQL that a config gives. It implements flow.Documents.
type documents struct{ providers Providers }

func (d documents) Mutation(value string) (string, error) {
	return loadDocument(value, d.providers.CheckMutation)
}

func (d documents) Query(value string) (string, error) {
	return loadDocument(value, d.providers.CheckQuery)
}

func loadDocument(value string, check func(string) error) (string, error) {
	text, err := config.ReadGraphQL(value)
	if err != nil {
		return "", err
	}
	err = check(text)
	if err != nil && text != value {
		return "", fmt.Errorf("%s: %w", value, err)
	}
	return text, err
}
