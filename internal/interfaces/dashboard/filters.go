package dashboard

import (
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/config"
)

// filter is the menus by which a list is narrowed.
type filter struct {
	Menus []menu
	// Kept has the parameters that other controls have set, which choosing from a menu must not lose.
	Kept map[string]string
}

// menu offers the values of one parameter.
type menu struct {
	Name, Chosen string
	Values       []string
}

// newMenu returns a menu that shows the request's choice, even if that is no longer one of the values.
func newMenu(v *pageRequest, name string, values []string) menu {
	m := menu{Name: name, Chosen: v.FormValue(name), Values: values}
	if m.Chosen != "" && !slices.Contains(values, m.Chosen) {
		m.Values = append(slices.Clip(values), m.Chosen)
	}
	return m
}

func newFilter(v *pageRequest, kept []string, menus ...menu) filter {
	f := filter{Menus: menus, Kept: map[string]string{}}
	for _, name := range kept {
		if value := v.FormValue(name); value != "" {
			f.Kept[name] = value
		}
	}
	return f
}

func targetNames(cfg *config.Config) []string { return slices.Sorted(maps.Keys(cfg.Targets)) }

// sourceNames returns the targets that events come from.
func sourceNames(cfg *config.Config) []string {
	isRouted := map[string]bool{}
	for _, route := range cfg.Routes {
		isRouted[route.From] = true
	}
	return slices.DeleteFunc(targetNames(cfg), func(name string) bool { return cfg.Targets[name].Kind != config.Shopify && !isRouted[name] })
}
