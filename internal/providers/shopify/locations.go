package shopify

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/waybill/waybill/internal/core/usererr"
)

// Location is a place that holds stock.
type Location struct {
	ID   string `json:"id"`
	Name string `json:"name"`

	isService bool // it belongs to a fulfilment service, such as a print-on-demand app
}

// locationsQuery needs includeLegacy, as Shopify otherwise leaves out the locations of fulfilment services.
const locationsQuery = `query($after: String) {
	locations(first: 250, after: $after, includeLegacy: true) { nodes { id name isFulfillmentService } ` + PageFields + ` } }`

func locationOf(node gjson.Result) Location {
	return Location{ID: node.Get("id").Str, Name: node.Get("name").Str, isService: node.Get("isFulfillmentService").Bool()}
}

// Locations returns the shop's active locations, including those of fulfilment services.
func (c Client) Locations(ctx context.Context) (all []Location, err error) {
	err = c.Each(ctx, locationsQuery, "locations", "", nil, func(node gjson.Result) error {
		all = append(all, locationOf(node))
		return nil
	})
	return all, err
}

func normalizeName(name string) string {
	return norm.NFC.String(strings.Join(strings.Fields(name), " "))
}

// FindLocation picks a location by its name or id. An empty name is accepted only if the shop has exactly
// one location of its own, beside any of fulfilment services.
func FindLocation(all []Location, name string) (Location, error) {
	var names []string
	var found []Location
	for _, l := range all {
		names = append(names, l.Name)
		if name == "" && !l.isService || name == l.ID || strings.EqualFold(normalizeName(name), normalizeName(l.Name)) {
			found = append(found, l)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case name == "":
		return Location{}, usererr.New(usererr.ErrInvalid, "no location is named, and the shop has %q; name one with --location", names)
	case len(found) > 1:
		return Location{}, usererr.New(usererr.ErrInvalid, "the shop has several locations named %q; give the id of one, such as %s", name, found[0].ID)
	}
	return Location{}, usererr.New(usererr.ErrInvalid, "the shop has no location %q; it has %q", name, names)
}
