package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/testenv"
)

// browser is a headless Chromium that can reach nothing but loopback.
type browser struct {
	*testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Missing(t, "chromium on the PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it will not start with one
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

type browserStep = chromedp.Action[chromedp.Void]

// load takes steps that end in a new page, and waits for it.
func (b browser) load(steps ...browserStep) {
	b.Helper()
	if _, err := chromedp.RunResponse(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) follow(label string) {
	b.Helper()
	b.load(chromedp.Click(fmt.Sprintf(`//main//a[starts-with(., %q)]`, label)))
}

func inPage[T any](b browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func (b browser) text() string { return inPage[string](b, `document.querySelector("main").innerText`) }

// awaitText waits for the page to show some text, with no new page loaded.
func (b browser) awaitText(text string) {
	b.Helper()
	condition := fmt.Sprintf(`document.querySelector("main").innerText.includes(%q)`, text)
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](condition, chromedp.WithPollingInterval(100*time.Millisecond))); err != nil {
		b.Fatalf("%v waiting for %q in: %s", err, text, b.text())
	}
}

// leave runs a script that leads to another page, and waits until that has loaded with some text.
func (b browser) leave(script, text string) {
	b.Helper()
	inPage[bool](b, `window.isLeft = true; setTimeout(() => { `+script+` }); true`)
	condition := fmt.Sprintf(`!window.isLeft && document.readyState === "complete" && document.body.innerText.includes(%q)`, text)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		// A script fails while one page is replacing another, so an error means only that it is too early.
		if hasArrived, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition)); hasArrived {
			return
		}
	}
	b.Fatalf("no page with %q came; the browser shows: %s", text, b.text())
}

// doubleClick clicks a button again just after its first request has left, which makes the browser drop that request.
func (b browser) doubleClick(selector, result string) {
	b.Helper()
	b.leave(fmt.Sprintf(`const button = document.querySelector(%q); button.click(); setTimeout(() => button.click(), 5)`, selector), result)
}

func TestBinaryInChromiumAnOrderIsFoundEditedAndDelivered(t *testing.T) {
	t.Parallel()
	const markup = `</textarea></pre><img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	b := startBrowser(t)
	in := install(t, setup{more: route("orders", "once", "orders/create", `path = "/api/v1/orders"`, `transform = '{name, note, total: ("-" + .total_price)}'`)})
	waybill := in.serve()
	in.sim.Subscribe(waybill.base+webhookPath, "orders/create")
	console := chromedp.Console(b.ctx)

	b.load(chromedp.Navigate(waybill.base))
	b.load(chromedp.SendKeys(chromedp.CSS("[name=name]"), "Ada\t"+operatorToken+"\r"))
	b.follow("erp")
	b.awaitText("No writes yet")
	owner{t, in.sim}.do(`orderCreate(order: {note: %q, lineItems: [{title: "Mug", quantity: 1, priceSet: {shopMoney: {amount: "19.90", currencyCode: USD}}}]}) { order { id } }`, markup)
	b.awaitText("invalid_total") // the page is live

	b.load(chromedp.KeyEvent("/1001\r"))
	contains(t, "timeline", b.text(), "Order #1001", "Stuck", "orders/create", "Attempt 1", "refused")
	isText := func(page, text string) {
		t.Helper()
		contains(t, page, text, "</textarea></pre><img src=x onerror=", "<script>window.ran=1</script>")
		equal(t, "markup took effect on "+page, inPage[bool](b, `!!(window.ran || document.querySelector("main img, main script"))`), false)
	}
	b.follow("Deal with write")
	isText("the write", b.text())
	b.follow("Edit and retry")
	body := inPage[string](b, `document.querySelector("textarea").value`)
	isText("the form", body)

	// The session ends while the form is open, and a user signs in to send it.
	waybill.addUser("finance", users.Operator)
	inPage[bool](b, `(r => (r.open("POST", "/sign-out", false), r.send(), true))(new XMLHttpRequest())`)
	b.load(chromedp.SetValue(chromedp.CSS("textarea"), strings.Replace(body, "-19.90", "19.90", 1)), chromedp.Click(chromedp.CSS("#confirm")))
	contains(t, "after the session has ended", b.text(), "session had ended", "is kept")
	b.load(chromedp.SendKeys(chromedp.CSS("[name=name]"), "finance\t"+firstPassword+"\r"))
	b.doubleClick("#confirm", "Before the edit by finance")
	b.follow("Timeline of Order #1001")
	b.awaitText("Delivered to erp")
	contains(t, "timeline", b.text(), "Edit and retry", "by finance (dashboard)", "Attempt 2")

	ledger := in.sim.Ledger()
	if len(ledger) != 1 {
		t.Fatalf("the ledger has %d entries, want 1", len(ledger))
	}
	contains(t, "ledger", ledger[0].Operation+string(ledger[0].Input), "POST /api/v1/orders", `"#1001"`, `"total":"19.90"`)

	// A double click acts once and shows the whole result, and Back shows that result in place of the form.
	waybill.post(keyless, `{"total":-1}`)
	waybill.post(keyless, `{"total":-2}`)
	b.load(chromedp.Navigate(waybill.base + "/dead-letters"))
	b.follow("Retry all")
	b.doubleClick("#confirm", "2 writes queued again")
	waybill.await("2")
	waybill.await("3")
	b.load(chromedp.Navigate(waybill.base + "/writes/3/cancel"))
	b.doubleClick("#confirm", "cancelled by finance")
	b.load(chromedp.Navigate(waybill.base + "/writes"))
	b.leave(`history.go(-2)`, repeatNotice)
	equal(t, "a form after Back", inPage[bool](b, `!!document.querySelector("#confirm")`), false)
	equal(t, "actions after the double clicks", len(waybill.write("3").Actions), 2)

	for _, address := range append(sections, "/search?q=1001", "/writes/2", "/writes/2/edit", "/writes/2/resolve", "/events/1", "/account") {
		b.load(chromedp.EmulateViewport(360, 720), chromedp.Navigate(waybill.base+address))
		equal(t, address+" is wider than a phone", inPage[bool](b, `document.documentElement.scrollWidth > innerWidth`), false)
		equal(t, address+" shows the whole menu and Sign out", inPage[bool](b, `[...document.querySelectorAll("#nav a, footer button")].
			map((item) => item.getBoundingClientRect()).every((box) => box.right <= innerWidth && box.bottom + scrollY < 240)`), true)
	}

	b.clickPauseAndResumeTwice(waybill.client)
	b.syncStockFile(waybill.client, owner{t, in.sim})
	b.updateUnderAFinger(waybill.client)

	// A breach of the content policy, a missing asset or an error in the script would show here.
	inPage[bool](b, `!console.log("the end")`)
	for message, err := range console {
		if err != nil {
			t.Fatal(err)
		}
		if message.Text == "the end" {
			break
		}
		if message.Type != "debug" && !strings.Contains(message.Text, "401") {
			t.Errorf("the console has: %v", message)
		}
	}
}
