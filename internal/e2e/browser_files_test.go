package e2e

import (
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp"
)

// syncStockFile takes a file from its upload to the shop. It clicks twice on the approval, and then goes back to it.
func (b browser) syncStockFile(waybill client, shop owner) {
	shop.shelve("cup", 5, "CUP")
	path := filepath.Join(b.TempDir(), "count.csv")
	if err := os.WriteFile(path, []byte("Item,Available\nCUP,9\n"), 0o600); err != nil {
		b.Fatal(err)
	}
	confirm := chromedp.Click(chromedp.CSS("#confirm"))
	b.load(chromedp.Navigate(waybill.base + "/files/new"))
	b.load(chromedp.Click(chromedp.CSS("[value=stock]")), chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{path}), confirm)
	b.load(chromedp.SetValue(chromedp.CSS(`[name="column:Item"]`), "SKU"), confirm)
	b.awaitText("waiting for approval")
	b.follow("Approve")

	// The first click's request is sent from a script, so that it surely arrives before the second replaces it.
	inPage[bool](b, `(r => (r.open("POST", location.href, false), r.send(), true))(new XMLHttpRequest())`)
	b.load(confirm)
	contains(b, "after a second click", b.text(), repeatNotice)
	b.awaitText("1 of 1 change")
	b.load(chromedp.NavigateBack())
	contains(b, "after Back", b.text(), repeatNotice)
	equal(b, "runs", waybill.countRuns(), 1)
	equal(b, "available", shop.levels("available", 1), "9")
}
