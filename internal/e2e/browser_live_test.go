package e2e

import (
	"fmt"

	"github.com/chromedp/chromedp"
)

// clickPauseAndResumeTwice checks, on a desktop and a phone, that the second click of a slow double click finds no button
// that would undo the first.
func (b browser) clickPauseAndResumeTwice(waybill client) {
	b.Helper()
	for _, width := range []int64{1280, 390} {
		b.load(chromedp.EmulateViewport(width, 800), chromedp.Navigate(waybill.base+"/targets/erp"))
		for _, c := range []struct{ form, health string }{{"#pause", "paused"}, {"#resume", "up"}} {
			place := inPage[string](b, fmt.Sprintf(`{ const r = document.querySelector("%s button").getBoundingClientRect(); [r.x + r.width / 2, r.y + r.height / 2].join() }`, c.form))
			b.load(chromedp.Click(chromedp.CSS(c.form + " button")))
			equal(b.T, fmt.Sprint("a form is where ", c.form, " was, at a width of ", width), inPage[bool](b, `!!document.elementFromPoint(`+place+`).closest("form")`), false)
			equal(b.T, "health", waybill.target("erp").Health, c.health)
		}
	}
}

// updateUnderAFinger checks that on a touch screen a new row waits for a tap, instead of pushing the others down.
func (b browser) updateUnderAFinger(waybill client) {
	b.Helper()
	const firstRow = `document.querySelector("tbody tr").id`
	b.load(chromedp.Navigate(waybill.base + "/writes"))
	inPage[bool](b, `dispatchEvent(new PointerEvent("pointerdown", {pointerType: "touch"}))`)
	before := inPage[string](b, firstRow)
	added := waybill.post(keyless, order(9)).id()
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](`!document.getElementById("changes").hidden`)); err != nil {
		b.Fatal(err)
	}
	equal(b.T, "the first row before the tap", inPage[string](b, firstRow), before)
	inPage[bool](b, `!document.getElementById("changes").click()`)
	equal(b.T, "the first row after the tap", inPage[string](b, firstRow), "write-"+added)
}
