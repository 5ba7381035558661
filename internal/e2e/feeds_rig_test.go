package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
)

// dropFolder is a folder that a feed reads.
type dropFolder struct {
	tb   testing.TB
	path string
}

// addFeed reloads the config with one more feed, which reads a new folder.
func (r *rig) addFeed(name, keys string) dropFolder {
	r.Helper()
	folder := dropFolder{r.T, r.TempDir()}
	r.reload(fmt.Sprintf("%s\n[feeds.%s]\nfolder = %q\n%s\n", r.setup.more, name, folder.path, keys))
	return folder
}

// save writes a file, and dates it by the test's clock.
func (f dropFolder) save(name, text string) { f.saveAt(name, text, time.Now()) }

func (f dropFolder) saveAt(name, text string, at time.Time) {
	path := filepath.Join(f.path, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.tb.Fatal(err)
	}
	if err := os.Chtimes(path, at, at); err != nil {
		f.tb.Fatal(err)
	}
}

func (c client) feed(name string) api.Feed {
	c.t.Helper()
	feeds := decode[api.Page[api.Feed]](c.t, c.get("/api/v1/feeds")).Items
	return feeds[slices.IndexFunc(feeds, func(f api.Feed) bool { return f.Name == name })]
}

func (c client) askFeed(name, options string) response {
	c.t.Helper()
	return c.post("/api/v1/feeds/"+name+"/run", "{"+options+"}", "Content-Type", "application/json")
}

// runFeed runs a feed by hand, which must lead to a run.
func (c client) runFeed(name string, options ...string) rowsRun {
	c.t.Helper()
	reply := c.askFeed(name, strings.Join(options, ","))
	if !reply.get("run").Exists() {
		c.t.Fatalf("the feed %s made no run: HTTP %d %s", name, reply.status, reply.body)
	}
	reply.body = reply.get("run").Raw
	return c.awaitRows(reply)
}

func (c client) countRuns() int { return len(listAll[api.Run](c, "/api/v1/runs", "kind=sync")) }

// isHeld checks that the run is held, for a reason that has all of the parts.
func (s rowsRun) isHeld(parts ...string) rowsRun {
	s.t.Helper()
	equal(s.t, "the state of run "+s.ID, s.State, "held")
	contains(s.t, "its reason", s.Reason, parts...)
	return s
}

// priceList is a file that gives the SKUs S1 to Sn one price.
func priceList(n int, price string) string {
	var file strings.Builder
	file.WriteString("SKU,Price\n")
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&file, "S%d,%s\n", i, price)
	}
	return file.String()
}

// distinctPrices lists the prices that the first 250 variants have.
func (r *rig) distinctPrices() string {
	r.Helper()
	var prices []string
	for _, price := range askShop(r, r.sim, `{ productVariants(first: 250) { nodes { price } } }`).Get("productVariants.nodes.#.price").Array() {
		prices = append(prices, price.Str)
	}
	slices.Sort(prices)
	return strings.Join(slices.Compact(prices), " ")
}

func sameCounts(n, quantity int) string { return counts(slices.Repeat([]int{quantity}, n)...) }

// cutAfter returns a file as far as the first place where it has some text.
func cutAfter(file, text string) string { return file[:strings.Index(file, text)+len(text)] }
