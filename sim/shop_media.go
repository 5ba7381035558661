package sim

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

const (
	maxProductMedia = 250
	maxAltLength    = 512
	altTooLong      = "Alt text is too long (maximum is 512 characters)"

	// Nothing is downloaded, so every image has this size.
	imageWidth, imageHeight = 800, 600
)

// mediaImage is a file of the shop's. It outlives its place on a product, and so does its name.
type mediaImage struct {
	record
	Alt string

	filename      string
	processedAt   time.Time
	isUnreachable bool // its source cannot be fetched, so it fails once it has been processed
}

func (*mediaImage) MediaContentType() string { return "IMAGE" }

func (m *mediaImage) isProcessing() bool { return time.Now().Before(m.processedAt) }

func (m *mediaImage) isReady() bool { return !m.isProcessing() && !m.isUnreachable }

func (m *mediaImage) Status() string {
	switch {
	case m.isProcessing():
		return "PROCESSING"
	case m.isUnreachable:
		return "FAILED"
	}
	return "READY"
}

func (m *mediaImage) FileStatus() string { return m.Status() }

type image struct {
	URL, AltText  string
	Width, Height int
}

type mediaPreviewImage struct {
	Image  *image
	Status string
}

func (m *mediaImage) Preview() mediaPreviewImage { return mediaPreviewImage{m.Image(), m.Status()} }

func (m *mediaImage) Image() *image {
	if !m.isReady() {
		return nil
	}
	address := fmt.Sprintf("https://cdn.example/s/files/1/files/%s?v=%d", url.PathEscape(m.filename), m.CreatedAt.Unix())
	return &image{address, m.Alt, imageWidth, imageHeight}
}

func (p *product) Media(args pageArgs) (*connection[*mediaImage], error) {
	return byPosition(p.media).page(args)
}

func (p *product) MediaCount() count { return countUpTo(len(p.media), 0) }

func (v *productVariant) Media(args pageArgs) (*connection[*mediaImage], error) {
	if v.picture == nil {
		return byPosition[*mediaImage](nil).page(args)
	}
	return byPosition([]*mediaImage{v.picture}).page(args)
}

// fileInput names a stored file by its id, or a new one by its source.
type fileInput struct {
	ID, OriginalSource, Filename string
	Alt                          *string
}

// checkFiles checks files that are to join a number of others on a product.
func (s *shop) checkFiles(files []fileInput, others int) []userError {
	if others+len(files) > maxProductMedia {
		return []userError{problem("INVALID_INPUT", fmt.Sprintf("A product can have %d media at most.", maxProductMedia))}
	}
	var errs []userError
	for i, in := range files {
		switch {
		case in.ID != "" && find[*mediaImage](s, in.ID) == nil:
			errs = append(errs, problem("INVALID_INPUT", "File does not exist", i, "id"))
		case in.ID == "" && webAddress(in.OriginalSource) == nil:
			errs = append(errs, problem("INVALID_INPUT", "File URL is invalid", i, "originalSource"))
		case utf8.RuneCountInString(text(in.Alt)) > maxAltLength:
			errs = append(errs, problem("INVALID_INPUT", altTooLong, i, "alt"))
		}
	}
	return errs
}

// gallery finds a product's images by id, and those just sent by their source too.
type gallery map[string]*mediaImage

// applyMedia replaces a product's media, unless replacement is nil, and then adds to them.
func (s *shop) applyMedia(p *product, replacement, added []fileInput) gallery {
	pictures := gallery{}
	if replacement != nil {
		p.media = nil
	}
	for _, in := range slices.Concat(replacement, added) {
		m := find[*mediaImage](s, in.ID)
		if m == nil {
			m = s.addImage(in)
		} else {
			s.setAlt(m, in.Alt)
		}
		p.attach(m)
		if in.OriginalSource != "" && pictures[in.OriginalSource] == nil {
			pictures[in.OriginalSource] = m
		}
	}
	for _, m := range p.media {
		pictures[m.ID] = m
	}
	p.dropLostPictures()
	return pictures
}

// addImage makes a new file even of a source that it has seen. Nothing is downloaded, but an image fails if its
// host is under .invalid, the domain that is reserved never to resolve.
func (s *shop) addImage(in fileInput) *mediaImage {
	source := webAddress(in.OriginalSource)
	name := cmp.Or(in.Filename, strings.Trim(path.Base(source.Path), "./"), "image")
	if s.filenames[name] {
		extension := path.Ext(name)
		name = strings.TrimSuffix(name, extension) + "_" + uuid.NewString() + extension
	}
	s.filenames[name] = true
	m := &mediaImage{Alt: text(in.Alt), filename: name, processedAt: time.Now().Add(s.mediaDelay), isUnreachable: strings.HasSuffix(source.Hostname(), ".invalid")}
	s.register("MediaImage", m)
	return m
}

func (s *shop) setAlt(m *mediaImage, alt *string) {
	if !s.quirks.IgnoreAltUpdates {
		assign(&m.Alt, alt)
	}
}

func (p *product) attach(m *mediaImage) {
	if !slices.Contains(p.media, m) {
		p.media = append(p.media, m)
	}
}

// dropLostPictures takes from the variants the images that the product no longer has.
func (p *product) dropLostPictures() {
	for _, v := range p.variants {
		if !slices.Contains(p.media, v.picture) {
			v.picture = nil
		}
	}
}
