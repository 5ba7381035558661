package stock

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// entries returns the spill that holds the file's entries, by inventory level.
func (j *job) entries() run.Spill[entry] { return run.NewSpill[entry](j.Runner, j.run, "entries") }

// readAndMatch is the first stage. It reads the file and the shop, and spills each entry with the level that it
// matches.
func (j *job) readAndMatch(ctx context.Context) (run.Progress, error) {
	file, err := j.Runner.File(ctx, j.in.FileID)
	if err != nil {
		return run.Progress{}, err
	}
	reader := entryReader{layout: j.in.Layout, source: file.Source(j.in.SyncOptions), defaultLocation: j.in.Location}
	reader.locations, err = j.shop.Locations(ctx)
	if err != nil {
		return run.Progress{}, err
	}
	var d readScope
	allBlank := true
	err = reader.each(func(e entry) error {
		d.add(e)
		allBlank = allBlank && e.Reason == blankQuantity
		return nil
	})
	if err != nil {
		return run.Progress{}, err
	}
	variants := run.NewSpill[variant](j.Runner, j.run, "variants")
	if err := j.readShop(ctx, d, variants); err != nil {
		return run.Progress{}, err
	}
	j.at.ReadAt = time.Now()

	err = j.entries().Fill(ctx, func(put func(string, entry) error) error {
		var key string
		var candidates []variant // reused for the next entry, since a product's rows are usually adjacent
		number := 0              // counted again, since one of the file's entries can become several
		return reader.each(func(e entry) (err error) {
			if e.Result == "" && key != e.variant.key() {
				key = e.variant.key()
				candidates, err = variants.Get(ctx, key)
				if err != nil {
					return err
				}
			}
			for _, matched := range e.match(candidates, j.in.Policy.SharedSKUs) {
				number++
				matched.Number = number
				if err := put(cmp.Or(matched.Level, fmt.Sprint(number)), matched); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return run.Progress{}, err
	}
	if allBlank {
		j.at.Notes = append(j.at.Notes, j.in.Layout.blankNote())
	}
	if headings := j.in.Layout.unusedHeadings(); len(headings) > 0 {
		j.at.Notes = append(j.at.Notes, "These columns are not applied: "+strings.Join(headings, ", ")+".")
	}
	j.at.Enter(stagePlan)
	return run.Progress{}, variants.Clear(ctx)
}

// fold normalizes text, so that differences of case or of an accent's encoding do not count.
func fold(text string) string { return norm.NFC.String(strings.ToLower(text)) }

// key returns the spill key under which all the variants that the name could mean are stored.
func (id variantName) key() string {
	if id.handle != "" {
		return "handle " + fold(id.handle)
	}
	return "sku " + fold(id.sku)
}

// match returns a copy of the entry for each variant that it names, with that variant's level. An entry that is
// refused, or whose outcome is known already, is returned alone.
func (e entry) match(candidates []variant, sharedSKUs bool) (matched []entry) {
	if e.Result != "" {
		return []entry{e}
	}
	found, err := e.variant.pick(candidates, sharedSKUs)
	if err != nil {
		e.refuse(err)
		return []entry{e}
	}
	for _, v := range found {
		one := e
		one.Level, one.Shop, one.Untracked = shopify.LevelResource(v.Item, e.location), v.Levels[e.location], !v.Tracked
		if len(found) > 1 {
			one.Name += ", in " + v.name().String()
		}
		matched = append(matched, one)
	}
	return matched
}

func (v variant) name() variantName { return variantName{handle: v.Handle, options: v.Options} }

// pick returns the only candidate that has this name or, with sharedSKUs, all that have its SKU. An exact spelling wins
// over a folded one.
func (id variantName) pick(candidates []variant, sharedSKUs bool) ([]variant, error) {
	found := id.filter(candidates, func(a, b string) bool { return a == b })
	if len(found) == 0 {
		found = id.filter(candidates, func(a, b string) bool { return fold(a) == fold(b) })
	}
	switch {
	case len(found) == 1:
		return found, nil
	case id.handle == "" && len(found) == 0:
		return nil, fmt.Errorf("the shop has no variant with the SKU %q", id.sku)
	case id.handle == "" && slices.ContainsFunc(found, func(v variant) bool { return v.SKU != found[0].SKU }):
		return nil, fmt.Errorf("%d variants have SKUs that differ from %q only in how they are written, such as %q; write it exactly as the shop does", len(found), id.sku, found[0].SKU)
	case id.handle == "" && sharedSKUs:
		return found, nil
	case id.handle == "":
		return nil, fmt.Errorf("%d variants have the SKU %q, such as %s and %s; give each its own, add Handle and option columns, or set them all with --shared-skus",
			len(found), id.sku, found[0].name(), found[1].name())
	case len(candidates) == 0:
		return nil, fmt.Errorf("the shop has no product with the handle %q", id.handle)
	case len(found) == 0:
		return nil, fmt.Errorf("%s has no such variant; it has %d, such as %s", id.handle, len(candidates), variantName{handle: id.handle, options: candidates[0].Options})
	}
	return nil, fmt.Errorf("it could be any of %d variants of %s; give all of its option values", len(found), id.handle)
}

// filter returns the candidates that have this name. It compares option values if the name has both a handle and
// options, and otherwise the SKU, if there is one.
func (id variantName) filter(candidates []variant, same func(a, b string) bool) (found []variant) {
	for _, v := range candidates {
		matches := id.sku == "" || same(id.sku, v.SKU)
		if id.handle != "" && len(id.options) > 0 {
			matches = v.hasOptions(id.options, same)
		}
		if matches {
			found = append(found, v)
		}
	}
	return found
}

// hasOptions reports whether the variant has all of the option values. Each option is found by its name, since
// options can be reordered, or failing that by its position.
func (v variant) hasOptions(options []option, same func(a, b string) bool) bool {
	for place, wanted := range options {
		if named := slices.IndexFunc(v.Options, func(o option) bool { return strings.EqualFold(o.Name, wanted.Name) }); named >= 0 {
			place = named
		}
		if place >= len(v.Options) || !same(wanted.Value, v.Options[place].Value) {
			return false
		}
	}
	return true
}
