package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

var feedHours = flag.Int("feed-hours", 6, "how many virtual hours the feeds run for; 6 has each kind of bad stock file, and 168 is a week")

const (
	feedItems    = 20
	feedInterval = 5 * time.Minute
	firstStock   = 1000
)

// tradingWeek is a shop that sells, and an ERP that takes deliveries and exports files of stock and prices.
type tradingWeek struct {
	*rig
	random        *rand.Rand
	stock, prices dropFolder
	// sold and delivered count units by item. The true quantity is firstStock + delivered - sold.
	sold, delivered [feedItems]int
	exports         []string // the good stock files so far
	ticks           int
	price           int // of the latest good price list
	pricesAreBad    bool
	priceSpells     int
	crashesInRuns   int
}

// badSpell is a number of five-minute intervals in which the ERP exports a bad file, or none if file is nil.
type badSpell struct {
	name  string
	ticks int
	file  func(w *tradingWeek, good string) string
}

var badSpells = []badSpell{
	{"empty", 2, func(*tradingWeek, string) string { return "" }},
	{"cut", 2, func(_ *tradingWeek, good string) string { return good[:strings.Index(good, "S10,")+5] }},
	{"all zero", 2, func(*tradingWeek, string) string { return sameCounts(feedItems, 0) }},
	{"cut in its last row", 2, func(_ *tradingWeek, good string) string { return good[:len(good)-2] }},
	{"silent", 15, nil},
	{"an old file", 2, func(w *tradingWeek, _ string) string { return w.exports[1] }},
	{"frozen", 17, func(w *tradingWeek, _ string) string { return w.exports[len(w.exports)-1] }},
}

func TestAWeekOfFeedsAppliesNoBadFileAndUndoesNoSale(t *testing.T) {
	testenv.Long(t)
	run(t, setup{sim: sim.Options{Latency: 100 * time.Millisecond}, more: withAlerts}, func(r *rig) {
		chat := r.openChannel()
		r.owner().shelveMany(feedItems, firstStock)
		w := &tradingWeek{rig: r, random: rand.New(rand.NewPCG(1, 2)), price: 120}
		w.prices = r.addFeed("prices", "sync = \"products\"\ncron = \"0 2 * * *\"\nzone = \"Europe/Berlin\"")
		w.stock = r.addFeed("stock", "every = \"5m\"\nstale_after = \"75m\"\noptions = { source_lag = \"10m\" }")
		w.stock.save("stock.csv", w.trueCounts())
		w.prices.save("prices.csv", priceList(feedItems, "120.00"))
		r.runFeed("prices")
		r.runFeed("stock")
		// From here each tick begins a minute before the stock feed is due.
		time.Sleep(time.Until(r.feed("stock").NextAt) - time.Minute)

		spells := 0
		for ; w.ticks < *feedHours*12-12; spells++ {
			spell := badSpells[spells%len(badSpells)]
			for range spell.ticks {
				w.tick(&spell, true)
			}
			// A longer run has longer stretches of good files.
			for range 3 + spells/len(badSpells)%4*8 {
				w.tick(nil, true)
			}
			equal(r, fmt.Sprintf("stock alerts after spell %d, %s", spells+1, spell.name), chat.count("🚨 The feed stock"), spells+1)
			equal(r, "the stock feed's problem", r.feed("stock").Problem, "")
		}
		for range 5 {
			w.tick(nil, false)
		}

		for item, quantity := range w.shopCounts() {
			equal(r, fmt.Sprint("the last quantity of item ", item+1), quantity, firstStock+w.delivered[item]-w.sold[item])
		}
		between(r, "bad spells", spells, len(badSpells), w.ticks)
		between(r, "crashes during a run", w.crashesInRuns, 3, w.ticks)
		equal(r, "price alerts", chat.count("🚨 The feed prices"), w.priceSpells)
		equal(r, "all alerts", chat.count("🚨"), spells+w.priceSpells)
		equal(r, "stock alerts resolved", chat.count("Resolved: The feed stock"), spells)
		r.expectNoDeadLetters()

		trimmed := r.awaitRows(r.get("/api/v1/runs/2"))
		equal(r, "an old run's count of unchanged rows, and the rows that it keeps", [2]int{trimmed.Sync.Unchanged, len(trimmed.rows)}, [2]int{feedItems, 0})
		r.Logf("%d stock checks, %d runs, %d crashes during a run, %d bad spells of stock and %d of prices",
			w.ticks, r.countRuns(), w.crashesInRuns, spells, w.priceSpells)
	})
}

// count returns how many of the messages so far have some text.
func (c *channel) count(text string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(c.messages), func(message string) bool { return !strings.Contains(message, text) }))
}

// tick is five minutes: the ERP exports, the shop sells, the feed runs, and Waybill may crash.
func (w *tradingWeek) tick(spell *badSpell, isTrading bool) {
	w.ticks++
	end := time.Now().Add(feedInterval)
	if isTrading {
		w.delivered[w.random.IntN(feedItems)] += 1 + w.random.IntN(20)
	}
	switch good := w.trueCounts(); {
	case spell == nil:
		w.stock.save("stock.csv", good)
		w.exports = append(w.exports, good)
	case spell.file != nil:
		w.stock.save("stock.csv", spell.file(w, good))
	}
	if now := time.Now().UTC(); now.Hour() == 0 && now.Minute()/5 == 10 {
		w.exportPrices(now.YearDay())
	}

	time.Sleep(30 * time.Second)
	for i := 0; i < 2 && isTrading; i++ { // The file does not know of these sales.
		item := w.random.IntN(feedItems)
		w.sold[item]++
		w.owner().sellItem(item+1, 1)
	}
	if w.ticks%4 == 0 {
		const watchOfNewFile = 2 * time.Second
		time.Sleep(time.Until(w.feed("stock").NextAt) + watchOfNewFile + time.Duration(50+w.random.IntN(350))*time.Millisecond)
		if last := w.feed("stock").LastRun; last.State == "running" {
			w.crashesInRuns++
		}
		w.restart()
	}
	time.Sleep(time.Until(end))

	for item, quantity := range w.shopCounts() {
		// More than the truth means that a sale was undone, and less than with no delivery that a bad file was applied.
		between(w, fmt.Sprintf("at tick %d, the quantity of item %d", w.ticks, item+1), quantity, firstStock-w.sold[item], firstStock+w.delivered[item]-w.sold[item])
	}
	if now := time.Now().UTC(); now.Hour() == 1 && now.Minute()/5 == 2 {
		equal(w, "prices on "+now.Format(time.DateOnly), w.distinctPrices(), fmt.Sprint(w.price, ".00"))
	}
}

// exportPrices saves the night's price list. Those of the first, third, fourth and sixth nights of a week are bad.
func (w *tradingWeek) exportPrices(day int) {
	good := priceList(feedItems, fmt.Sprint(w.price+1, ".00"))
	bad, isBad := map[int]string{1: cutAfter(good, "S10,1"), 3: "SKU,Price\n", 4: priceList(feedItems, "0"), 6: priceList(feedItems, "12100")}[day%7]
	if isBad && !w.pricesAreBad {
		w.priceSpells++
	}
	w.pricesAreBad = isBad
	if isBad {
		w.prices.save("prices.csv", bad)
		return
	}
	w.price++
	w.prices.save("prices.csv", good)
}

func (w *tradingWeek) trueCounts() string {
	var quantities []int
	for item := range feedItems {
		quantities = append(quantities, firstStock+w.delivered[item]-w.sold[item])
	}
	return counts(quantities...)
}

func (w *tradingWeek) shopCounts() (quantities []int) {
	for text := range strings.FieldsSeq(w.owner().levels("available", 1)) {
		quantity, _ := strconv.Atoi(text)
		quantities = append(quantities, quantity)
	}
	return quantities
}
