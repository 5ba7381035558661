package catalog

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/sheet"
)

var (
	imageExtension = regexp.MustCompile(`(?i)\.(jpe?g|png|gif|webp|heic|avif|svg|tiff?|bmp)$`)
	// copySuffix is what Shopify adds to the name of a file when it has one of that name.
	copySuffix = regexp.MustCompile(`_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// canonicalURL drops the parts of an image's address that do not identify the image: the difference between http
// and https, and a query that holds a version or a signature. The query is kept if the path names no image file.
func canonicalURL(source string) string {
	source = strings.Replace(source, "http://", "https://", 1)
	if address, _, _ := strings.Cut(source, "?"); imageExtension.MatchString(address) {
		return address
	}
	return source
}

// fileStem returns the name of an image's file without its extension. Shopify's copy of the image keeps that name.
func fileStem(source string) string {
	address, err := url.Parse(source)
	if err != nil || address.Scheme == "gid" || address.Path == "" {
		return ""
	}
	return imageExtension.ReplaceAllString(path.Base(address.Path), "")
}

func (d *differ) sourceOf(have image) string {
	return cmp.Or(d.imageSources[have.ID], have.Source, have.ID)
}

// pairImages finds each of the file's images among the product's media, one to
// one. Media that Waybill added are known by their source, and others by name.
func (d *differ) pairImages() map[string]*image {
	named := func(plain func(string) string) func(want, have image) bool {
		return func(want, have image) bool {
			name := plain(fileStem(cmp.Or(want.Filename, want.Source)))
			return d.imageSources[have.ID] == "" && name != "" && name == plain(fileStem(have.Source))
		}
	}
	matchers := []func(want, have image) bool{
		func(want, have image) bool {
			return want.Source == have.ID || want.Source == have.Source || want.Source == d.imageSources[have.ID]
		},
		func(want, have image) bool {
			address := canonicalURL(want.Source)
			return address == canonicalURL(have.Source) || address == canonicalURL(d.imageSources[have.ID])
		},
		named(sheet.Name),
		named(func(name string) string { return sheet.Name(copySuffix.ReplaceAllString(name, "")) }),
	}
	pairs, taken := map[string]*image{}, map[string]bool{}
	for _, isSame := range matchers {
		for _, want := range d.want.Images {
			for i, have := range d.have.Images {
				if pairs[want.Source] == nil && !taken[have.ID] && isSame(want, have) {
					pairs[want.Source], taken[have.ID] = &d.have.Images[i], true
				}
			}
		}
	}
	return pairs
}

// compareImages plans the changes to a product's images. It returns the media id of each of the file's images that
// the shop has, by source.
func (d *differ) compareImages() map[string]string {
	pairs, media, kept := d.pairImages(), map[string]string{}, map[string]bool{}
	for _, want := range d.want.Images {
		have := pairs[want.Source]
		if have == nil {
			d.addImage(want)
			continue
		}
		media[want.Source], kept[have.ID] = have.ID, true
		switch {
		case have.Failed:
			d.lacksAnImage = true
			d.conflicts = append(d.conflicts, fmt.Sprintf("Shopify could not fetch the image %s; mend its address, and --prune deletes the failed one. "+
				"To have the same address tried again, remove the image from the product", want.Source))
		case want.Alt == "" || want.Alt == have.Alt:
		case have.Processing:
			d.leaveUntilProcessed(*have)
		case d.set("alt text of "+want.Source, have.Alt, want.Alt):
			d.edit.Alts = append(d.edit.Alts, image{ID: have.ID, Alt: want.Alt})
		}
	}
	for _, have := range d.have.Images {
		if len(d.edit.AddImages) > 0 {
			d.edit.HadImages = append(d.edit.HadImages, have.ID)
		}
		if d.prune && d.want.Lists.Images && !kept[have.ID] {
			d.dropImage(have)
		}
	}
	if total := len(d.have.Images) + len(d.edit.AddImages); total > maxImages {
		d.want.refuse("with those in the shop it would have %d images, and Shopify allows %d", total, maxImages)
	}
	return media
}

// hasFailedImage reports whether a media id is of an image that Shopify could not fetch, which no variant should be given.
func (p *product) hasFailedImage(id string) bool {
	return slices.ContainsFunc(p.Images, func(i image) bool { return i.Failed && i.ID == id })
}

func (d *differ) dropImage(have image) {
	switch {
	case have.Processing:
		d.leaveUntilProcessed(have)
		return
	case have.Failed:
		d.edit.DropFailedImages = append(d.edit.DropFailedImages, have.ID)
	default:
		d.edit.DropImages = append(d.edit.DropImages, have.ID)
	}
	d.record(api.Delete, "image", d.sourceOf(have), "")
}

// leaveUntilProcessed reports a change that Shopify would refuse now, along with the changes to the product's other images.
func (d *differ) leaveUntilProcessed(have image) {
	d.conflicts = append(d.conflicts, fmt.Sprintf("Shopify is still processing the image %s, and allows no change to it; run it again later", d.sourceOf(have)))
}

func (d *differ) addImage(want image) {
	if strings.HasPrefix(want.Source, "gid://") {
		d.want.refuse("the file %s is not one of the product's; give its originalSource to add it", english.Clip(want.Source, 100))
	}
	d.edit.AddImages = append(d.edit.AddImages, want)
	d.record(api.Add, "image", "", want.Source)
}
