package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// What real shops have, and a new development store does not.

func TestCatalogFindsTheOnlineStoreInAnyLanguage(t *testing.T) {
	run(t, setup{sim: sim.Options{Quirks: sim.Quirks{TranslateChannels: true}}}, func(r *rig) {
		equal(r, "notes", r.syncProducts("Handle,Title,Price,Published\ncap,Cap,9,true\n").counted(api.Counts{Created: 1}).notes(), "")
		equal(r, "published", r.product("cap").Get("publishedOnPublication").Bool(), true)
	})
}

func TestCatalogFindsANewVariantWhoseReplyWasLost(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		// The product has more variants than a page holds, and the new one is the last.
		var file strings.Builder
		file.WriteString("Handle,Title,Option1 Name,Option1 Value,Price\n")
		for i := range 251 {
			fmt.Fprintf(&file, "rope,Rope,Length,%d m,9\n", i)
		}
		contains(r, "the reason", r.syncProducts(file.String()).counted(api.Counts{Refused: 1}).reasons(), "251 values", "the first 250")
		first250, _, _ := strings.Cut(file.String(), "rope,Rope,Length,250 m")
		r.syncProducts(first250).counted(api.Counts{Created: 1})
		r.syncProducts(file.String()).counted(api.Counts{Updated: 1})
		r.sim.FailNext("productVariantsBulkCreate", sim.LostReply)
		r.syncProducts("Handle,Option1 Value,Price\nrope,300 m,9\n").counted(api.Counts{Updated: 1})
		equal(r, "attempts", len(r.sent("productVariantsBulkCreate", "300 m")), 1)
	})
}

func TestCatalogPrunesAnImageThatFailed(t *testing.T) {
	testenv.Long(t)
	const broken = "Handle,Title,Price,Image Src,Image Alt Text\nart,Art,5,https://example.com/a.jpg,A\nart,,,https://photos.invalid/b.jpg,Broken\n"
	runBothWays(t, setup{}, func(r *rig, way string) {
		contains(r, "the reason", r.syncProducts(broken, way).counted(api.Counts{Conflicts: 1}).reasons(), "could not fetch", "--prune")

		r.sim.FailNext("fileDelete", sim.LostReply)
		mended := strings.Replace(broken, "photos.invalid/b.jpg,Broken", "example.com/b.jpg,B", 1)
		equal(r, "the changes", r.syncProducts(mended, way, pruning).counted(api.Counts{Updated: 1}).changes(),
			"art: add image https://example.com/b.jpg\nart: delete image https://photos.invalid/b.jpg")
		equal(r, "images", each(r.product("art"), "media", "alt"), "A B")
		r.changesNothing(1, mended, way, pruning)

		// A good image is kept if its replacement fails.
		contains(r, "the reason", r.syncProducts(broken, way, pruning).counted(api.Counts{Conflicts: 1}).reasons(), "no image is deleted")
		equal(r, "images", each(r.product("art"), "media", "alt"), "A B Broken")
	})
}

func TestCatalogKeepsAVariantsPictureIfItsReplacementFails(t *testing.T) {
	testenv.Long(t)
	const head = "Handle,Title,Price,Variant Image\nart,Art,5,"
	run(t, setup{}, func(r *rig) {
		r.syncProducts(head + "https://example.com/a.jpg\n").counted(api.Counts{Created: 1})
		picture := each(r.product("art"), "variants", "media")
		contains(r, "the reason", r.syncProducts(head+"https://photos.invalid/b.jpg\n").counted(api.Counts{Conflicts: 1}).reasons(), "could not fetch")
		equal(r, "its picture", each(r.product("art"), "variants", "media"), picture)
	})
}

func TestCatalogLeavesAnImageAloneWhileItIsProcessed(t *testing.T) {
	const head = "Handle,Title,Price,Image Src,Image Alt Text\n"
	run(t, setup{sim: sim.Options{MediaDelay: time.Hour}}, func(r *rig) {
		r.syncProducts(head + "art,Art,5,https://example.com/a.jpg,A\nart,,,https://example.com/b.jpg,B\n").counted(api.Counts{Created: 1})
		const edited = head + "art,Art,5,https://example.com/a.jpg,Front\n"
		contains(r, "the reason", r.syncProducts(edited, pruning).counted(api.Counts{Conflicts: 1}).reasons(), "still processing", "a.jpg", "b.jpg")
		r.expectNoDeadLetters()
		time.Sleep(time.Hour)
		r.syncProducts(edited, pruning).counted(api.Counts{Updated: 1})
		equal(r, "images", each(r.product("art"), "media", "alt"), "Front")
	})
}

var largeProductVariants = flag.Int("product-variants", 700, "the variants of the product in TestCatalogCreatesAProductTooLargeForOneCall, from 700 to 2048")

func TestCatalogCreatesAProductTooLargeForOneCall(t *testing.T) {
	testenv.Long(t)
	const images = 250
	var file strings.Builder
	file.WriteString("Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Price,Variant Image,variant.metafields.custom.bin\n")
	for i := range *largeProductVariants {
		fmt.Fprintf(&file, "rope,Rope,Length,%d m,Pattern,%d,9,https://example.com/%[2]d.jpg,B%d\n", i/images, i%images, i)
	}
	run(t, setup{}, func(r *rig) {
		r.syncProducts(file.String()).counted(api.Counts{Created: 1})
		equal(r, "the shop", takeCensus(r, r.sim), census{1, *largeProductVariants, images})
		rope := r.product("rope")
		equal(r, "a variant's image", rope.Get("variants.nodes.7.media.nodes.0.id").Str, rope.Get("media.nodes.7.id").Str)
		equal(r, "its metafield", rope.Get("variants.nodes.7.metafields.nodes.0.value").Str, "B7")
		r.changesNothing(1, file.String())
	})
}

func TestCatalogReplacesOptionsWithMoreThanOneCallCanHold(t *testing.T) {
	testenv.Long(t)
	const variants, metafields = 100, 25
	file := "Handle,Option1 Name,Option1 Value,Price"
	for i := range metafields {
		file += fmt.Sprint(",variant.metafields.custom.field", i)
	}
	for i := range variants {
		file += fmt.Sprintf("\nmug,Motif,No. %d,9%s", i, strings.Repeat(",x", metafields))
	}
	run(t, setup{}, func(r *rig) {
		r.syncProducts(tees)
		r.syncProducts(file, pruning).counted(api.Counts{Updated: 1})
		r.changesNothing(1, file, pruning)
	})
}
