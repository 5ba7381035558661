package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestBinaryAFormSentToTwoNodesActsOnce(t *testing.T) {
	t.Parallel()
	n := prepareNodes(t, setup{}).start(2)
	doubtTwoOrders(n.all[0].client, n.sim)
	ada := n.all[0].signIn("Ada")
	here := ada.open("/dead-letters").follow("Retry all")
	there := here
	there.visitor = &visitor{client: n.all[1].client, cookie: ada.cookie}
	submitAtOnce(t, []screen{here, there, here, there}, "2 writes queued again", "force", "on")
	equal(t, "actions", len(n.all[1].write("1").Actions), 1)
}

func TestBinaryInChromiumBackDoesNotOfferAFormAgain(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	n := prepareNodes(t, setup{legacy: `settle = "1ms"`}).start(1)
	waybill := n.all[0]
	doubtTwoOrders(waybill.client, n.sim)
	b.load(chromedp.Navigate(waybill.base + "/dead-letters"))
	b.load(chromedp.SendKeys(`input[name=token]`, operatorToken+"\r"))
	b.follow("Retry all")
	b.load(chromedp.Click(`input[name=force]`), chromedp.Click(`#confirm`))
	contains(t, "the result", b.text(), "2 writes queued again")
	ended(t, waybill.await("1"), "in_doubt", "unknown unknown")
	ended(t, waybill.await("2"), "in_doubt", "unknown unknown")

	b.load(chromedp.NavigateBack())
	contains(t, "after Back", b.text(), repeatNotice, "2 writes queued again")
}
