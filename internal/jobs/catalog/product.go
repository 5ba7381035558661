package catalog

import (
	"cmp"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Shopify's limits.
const (
	maxOptions  = 3
	maxVariants = 2048
	maxImages   = 250
	maxHandle   = 255 // characters
	maxList     = 250 // of any other input array
)

// A product without options has this one option, with this one value.
const (
	defaultOption = "Title"
	defaultValue  = "Default Title"
)

// values holds fields by name, each in canonical form. In a product from a file, a field that is absent is left
// alone, and an empty one is cleared.
type values map[string]string

// product is what a file says of a product, or what the shop has.
type product struct {
	ID          string       `json:"id,omitempty"`
	Key         string       `json:"key,omitempty"` // the id that the source system gives the product
	Fields      values       `json:"fields,omitempty"`
	Options     []string     `json:"options,omitempty"` // their names; a file may leave any blank
	Variants    []variant    `json:"variants,omitempty"`
	Images      []image      `json:"images,omitempty"`
	Metafields  []metafield  `json:"metafields,omitempty"`
	Collections []collection `json:"collections,omitempty"`
	// OptionDetails has every option of a product from the shop, and only the linked ones of a product from a file.
	OptionDetails optionDetails `json:"option_details,omitempty"`

	// The fields below are set only in a product from a file.
	LinkedTo []string `json:"linked_to,omitempty"` // in a single row, the metafield that each of Options is linked to
	Lines    []int    `json:"lines,omitempty"`     // the numbers of the file's rows
	Lists    lists    `json:"lists,omitzero"`
	Problem  string   `json:"problem,omitempty"` // the reasons to refuse it, one on each line
	Commands commands `json:"commands,omitzero"`
	// ExportedID is the id in a table's ID column. Unlike ID it may be another shop's, or an ERP's own number.
	ExportedID string `json:"exported_id,omitempty"`
	// nameUncertain marks a row whose product is only a guess, as when its cells are shifted.
	nameUncertain bool
}

// lists says which of a product's lists the file gives. Only those can be pruned.
type lists struct {
	Variants    bool `json:"variants,omitempty"`
	Images      bool `json:"images,omitempty"`
	Metafields  bool `json:"metafields,omitempty"`
	Collections bool `json:"collections,omitempty"`
}

func (l lists) or(other lists) lists {
	return lists{l.Variants || other.Variants, l.Images || other.Images, l.Metafields || other.Metafields, l.Collections || other.Collections}
}

type variant struct {
	ID         string      `json:"id,omitempty"`
	Line       int         `json:"line,omitempty"`
	Options    []string    `json:"options,omitempty"` // a value for each of the product's
	Fields     values      `json:"fields,omitempty"`
	Image      string      `json:"image,omitempty"` // an image's Source in a file, and its ID in the shop
	Metafields []metafield `json:"metafields,omitempty"`
	Quantities []quantity  `json:"quantities,omitempty"`
	Stock      int64       `json:"stock,omitempty"` // in the shop, how many are available at all locations together
	// Deferred marks a new variant whose picture and metafields are sent once it exists, as its product is too large for one call.
	Deferred bool `json:"deferred,omitempty"`

	// The fields below are set only in a variant from a table.
	ExportedID string `json:"exported_id,omitempty"` // as product.ExportedID
	MustExist  bool   `json:"must_exist,omitempty"`  // its Variant Command is UPDATE
}

type quantity struct {
	Location string `json:"locationId,omitempty"` // empty for the run's default location
	Name     string `json:"name"`
	Quantity int    `json:"quantity"`
}

type image struct {
	ID         string `json:"id,omitempty"`
	Source     string `json:"source,omitempty"` // in the shop, the address of its own copy
	Alt        string `json:"alt,omitempty"`
	Filename   string `json:"filename,omitempty"`
	Position   int    `json:"position,omitempty"`
	Failed     bool   `json:"failed,omitempty"`     // the shop could not fetch it
	Processing bool   `json:"processing,omitempty"` // the shop has yet to finish fetching it
}

type metafield struct {
	Owner     string `json:"ownerId,omitempty"`
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
	Type      string `json:"type,omitempty"`
	Value     string `json:"value,omitempty"`
}

func (m metafield) name() string { return m.Namespace + "." + m.Key }

func metafieldNamed(name string) metafield {
	namespace, key, _ := strings.Cut(name, ".")
	return metafield{Namespace: namespace, Key: key}
}

type collection struct {
	ID    string `json:"id,omitempty"`
	Title string `json:"title,omitempty"` // from a file, this may be a title, a handle or an id
	Smart bool   `json:"smart,omitempty"` // rules choose its products
}

// name is what a person would look for in the file.
func (p *product) name() string {
	return cmp.Or(p.Fields[handle.Name], p.Key, cmp.Or(p.skus()...), p.ID, p.Fields[title.Name], "(no name)")
}

// groupName returns the name that all the rows of one product share, or "" if the row names no product.
func (p *product) groupName() string {
	switch {
	case p.Key != "":
		return keyName(p.Key)
	case p.ID != "":
		return p.ID
	case p.Fields[handle.Name] != "":
		return handleName(p.Fields[handle.Name])
	case len(p.skus()) > 0:
		return skuName(p.skus()[0])
	}
	return ""
}

// keyName and the two functions below prefix a name with its kind, so that keys, handles and SKUs can share one
// spill.
func keyName(key string) string       { return "key " + key }
func handleName(handle string) string { return "handle " + handle }
func skuName(sku string) string       { return "sku " + sku }

func (p *product) isBySKU() bool { return strings.HasPrefix(p.groupName(), skuName("")) }

// likelyHandle is the handle that Shopify would first try for a product that has none.
func (p *product) likelyHandle() string {
	if p.Fields[handle.Name] != "" {
		return ""
	}
	return asHandle(p.Fields[title.Name])
}

func (p *product) skus() (all []string) {
	for _, v := range p.Variants {
		if code := v.Fields[sku.Name]; code != "" {
			all = append(all, code)
		}
	}
	return all
}

func (v variant) title() string {
	return cmp.Or(strings.Join(v.Options, " / "), v.Fields[sku.Name], defaultValue)
}

// fieldLabel returns the name under which a plan shows one of the variant's fields.
func (v variant) fieldLabel(field string) string {
	if v.title() == defaultValue {
		return field
	}
	return field + " of " + v.title()
}

var notInHandle = regexp.MustCompile(`-*[^\w\-[:^ascii:]][^\w[:^ascii:]]*`)

// asHandle spells a handle as Shopify is expected to. The shop may still spell it otherwise, so nothing destructive relies on this.
func asHandle(text string) string {
	return strings.Trim(notInHandle.ReplaceAllString(fold(text), "-"), "-")
}

// fold drops the differences that a reader would not take for another name: case, kinds of space, and how an accent is encoded.
func fold(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(norm.NFC.String(text))), " ")
}
