package catalog

import "testing"

func TestTheLargestProductFitsOneCallWithoutItsVariantsPictures(t *testing.T) {
	p := product{Variants: make([]variant, maxVariants), Images: make([]image, maxImages), Metafields: make([]metafield, maxList)}
	if !p.fitsOneCall() {
		t.Error("it does not fit without pictures")
	}
	for i := range p.Variants {
		p.Variants[i].Image = "https://example.com/a.jpg"
	}
	if p.fitsOneCall() {
		t.Error("it fits with them")
	}
}
