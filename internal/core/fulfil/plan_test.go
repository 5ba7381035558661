package fulfil

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

// testOrder has 3 mugs on one line and 2 on another, and a tee. The first line is at location A, and the others at B.
func testOrder() *Order {
	return &Order{
		Lines: []OrderLine{{"line/1", "MUG", 3}, {"line/2", "MUG", 2}, {"line/3", "TEE", 1}},
		Portions: []Portion{
			{ID: "p1", FulfilmentOrderID: "fo1", LineItemID: "line/1", LocationID: "A", Quantity: 3},
			{ID: "p2", FulfilmentOrderID: "fo2", LineItemID: "line/2", LocationID: "B", Quantity: 2},
			{ID: "p3", FulfilmentOrderID: "fo2", LineItemID: "line/3", LocationID: "B", Quantity: 1},
		},
	}
}

func shipped(number, lineID string, quantity int64) []Fulfilment {
	return []Fulfilment{{ID: "f1", IsLive: true, Tracking: Tracking{Numbers: strings.Fields(number)}, Quantities: map[string]int64{lineID: quantity}}}
}

func TestPlan(t *testing.T) {
	const mug, tee = `{"sku":"MUG","quantity":1}`, `{"sku":"TEE","quantity":1}`
	teeIsShipped := func(o *Order) { o.Lines[2].Unfulfilled, o.Portions[2].Quantity = 0, 0 }
	for _, c := range []struct {
		name, lines, tracking string
		change                func(*Order)
		facts                 Facts
		want                  string
	}{
		{name: "part of a line", lines: mug, want: "create p1×1"},
		{name: "one SKU on two lines and at two locations goes one location at a time", lines: `{"sku":"MUG","quantity":4}`, want: "create p1×3"},
		{name: "the rest goes once the first is its own", lines: `{"sku":"MUG","quantity":4}`, facts: Facts{Own: shipped("T1", "line/1", 3)},
			change: func(o *Order) { o.Lines[0].Unfulfilled, o.Portions[0].Quantity = 0, 0 }, want: "create p2×1"},
		{name: "a location that has all is preferred", lines: mug + "," + tee, want: "create p2×1 p3×1"},
		{name: "a line item's id comes before a SKU", lines: `{"sku":"MUG","quantity":2},{"line_item_id":1,"quantity":3}`, want: "create p1×3"},
		{name: "a SKU that is listed twice adds up", lines: mug + "," + mug, want: "create p1×2"},
		{name: "its own fulfilments hold all", lines: mug, facts: Facts{Own: shipped("T1", "line/2", 1)}, want: "shipped"},

		{name: "its location is used", lines: mug, facts: Facts{LocationID: "B"}, want: "create p2×1"},
		{name: "what is elsewhere is moved first", lines: mug + "," + tee, facts: Facts{LocationID: "A"}, want: "move p3×1"},
		{name: "nothing ships while a part is on hold", lines: `{"sku":"MUG","quantity":4}`, change: func(o *Order) { o.Portions[1].Obstacle = "on hold" },
			want: "wait the fulfilment order of the SKU 'MUG' is on hold"},
		{name: "a hold elsewhere does not matter", lines: mug, change: func(o *Order) { o.Portions[0].Obstacle = "on hold" }, want: "create p2×1"},
		{name: "fulfilment orders that are late are waited for", lines: mug, change: func(o *Order) { o.Portions = nil }, want: "wait no fulfilment order shows the SKU 'MUG'"},

		{name: "an unknown SKU", lines: mug + `,{"sku":"CAP","quantity":1}`, change: func(o *Order) { o.Portions = nil }, want: "error the order does not have the SKU 'CAP'"},
		{name: "more than remains", lines: `{"sku":"MUG","quantity":7}`, want: "error it ships 7 of the SKU 'MUG', which is more than the 5 that remain"},
		{name: "a cancelled order", lines: mug, change: func(o *Order) { o.IsCancelled = true }, want: "error the order is cancelled, so the SKU 'MUG'"},

		{name: "one that was entered by hand is adopted", lines: mug, tracking: `"t 1"`, facts: Facts{Unreserved: shipped("T1", "line/1", 1)}, want: "adopt f1"},
		{name: "so is a part of it", lines: mug + "," + tee, facts: Facts{Unreserved: shipped("T1", "line/3", 1)}, want: "adopt f1"},
		{name: "another number is another shipment", lines: mug, facts: Facts{Unreserved: shipped("T2", "line/1", 1)}, want: "create p1×1"},
		{name: "other lines in the same box are too", lines: mug, facts: Facts{Unreserved: shipped("T1", "line/3", 1)}, want: "create p1×1"},
		{name: "the same number with more needs a person", lines: mug, facts: Facts{Unreserved: shipped("T1", "line/1", 2)}, want: "error f1 has this tracking number"},
		{name: "with no number, the same lines are in doubt", lines: mug, tracking: "null", facts: Facts{Unreserved: shipped("", "line/1", 1)},
			want: "create p1×1 it was not sent, since f1 has the same lines"},
		{name: "so they are if only the fulfilment has none", lines: mug, facts: Facts{Unreserved: shipped("", "line/1", 1)}, want: "create p1×1 it was not sent"},
		{name: "or if they are those of one location", lines: `{"sku":"MUG","quantity":4}`, facts: Facts{Unreserved: shipped("", "line/1", 3)}, want: "create p1×3 it was not sent"},
		{name: "or if another shipment has them under this number", lines: mug, facts: Facts{OfOthers: shipped("T1", "line/1", 1)}, want: "create p1×1 it was not sent"},
		{name: "with no number, they are adopted if nothing else remains", lines: tee, tracking: "null", change: teeIsShipped, facts: Facts{Unreserved: shipped("", "line/3", 1)}, want: "adopt f1"},
		{name: "with a number, they are only named", lines: tee, change: teeIsShipped, facts: Facts{Unreserved: shipped("", "line/3", 1)},
			want: "error it ships 1 of the SKU 'TEE', which is more than the 0 that remain; f1 has the same lines"},
		{name: "a write that a person says is done takes what fits", lines: mug, facts: Facts{HasUnknownFulfilment: true, Unreserved: shipped("", "line/1", 1)}, want: "adopt f1"},
		{name: "but not another parcel", lines: mug, facts: Facts{HasUnknownFulfilment: true, Unreserved: shipped("T2", "line/1", 1)}, want: "error a write of it is done"},
		{name: "and is never made again", lines: mug, facts: Facts{HasUnknownFulfilment: true}, want: "error a write of it is done"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var err error
			if c.facts.Shipment, err = ParseShipment(fmt.Appendf(nil, `{"order":"#1","tracking":%s,"lines":[%s]}`, cmp.Or(c.tracking, `"T1"`), c.lines)); err != nil {
				t.Fatal(err)
			}
			c.facts.Order = testOrder()
			if c.change != nil {
				c.change(c.facts.Order)
			}
			decision, err := Plan(c.facts)
			words := []string{string(decision.Kind), decision.Fulfilment.ID}
			for _, p := range decision.Portions {
				words = append(words, fmt.Sprint(p.ID, "×", p.Quantity))
			}
			got := strings.Join(strings.Fields(strings.Join(append(words, decision.Reason, decision.Doubt), " ")), " ")
			if err != nil {
				got = "error " + err.Error()
			}
			hasSentence := err != nil || decision.Reason+decision.Doubt != ""
			if got != c.want && (!hasSentence || len(c.want) < len("create p1×1 ")+1 || !strings.HasPrefix(got, c.want)) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestParseShipment(t *testing.T) {
	const lines = `"lines":[{"sku":"MUG","quantity":1}]`
	for text, want := range map[string]string{
		`{"order":1001,"tracking":[1,null," A ","A"],"lines":[{"sku":7,"quantity":"2.0"},{"sku":"B","quantity":0}]}`: "{1001 true} [the SKU '7'] {[1 A] [] }",
		`{"order":"#1","tracking":["A","B"],"urls":["a","b"],"company":"UPS",` + lines + `}`:                         "{[A B] [a b] UPS}",
		`{"order":"#1","tracking":["A","B"],"urls":[null,"b"],` + lines + `}`:                                        "{[A B] [] }",
		`{"order":"#1","tracking":false,"company":false,"location":null,` + lines + `}`:                              "{[] [] }",
		`{"order":"#1","location":{"id":5,"name":"Depot"},` + lines + `}`:                                            "location: it must be text",
		`{"order":"#1","company":[3,"DHL"],` + lines + `}`:                                                           "company: it must be text",
		`{"order":"#1","tracking":true,` + lines + `}`:                                                               "tracking: it must be",
		`{"order":"#1","tracking":"A","urls":[{"href":"a"}],` + lines + `}`:                                          "urls: it must be text",
		`{"order":"#1","lines":[{"sku":"A","line_item_id":[7],"quantity":1}]}`:                                       "line 1: line_item_id: it must be text",
		`[]`:                           "it must give an object",
		`{"order":null,` + lines + `}`: "order: it must be",
		`{"order":"#1","notfy":true,` + lines + `}`:                "unknown key \"notfy\"",
		`{"order":"#1","notify":"no",` + lines + `}`:               "notify: it must be",
		`{"order":"#1","tracking":[{"number":"A"}],` + lines + `}`: "tracking: it must be",
		`{"order":"#1"}`: "it has no lines",
		`{"order":"#1","lines":[{"sku":"A","quantity":0}]}`:     "it has no lines",
		`{"order":"#1","lines":[{"quantity":1}]}`:               "line 1 has neither",
		`{"order":"#1","lines":[{"sku":"A"}]}`:                  "the quantity of the SKU 'A'",
		`{"order":"#1","lines":[{"sku":"A","quantity":1.5}]}`:   "whole number",
		`{"order":"#1","lines":[{"sku":"A","quantity":-1}]}`:    "whole number",
		`{"order":"#1","lines":[{"sku":"A","quantity":"NaN"}]}`: "whole number",
	} {
		s, err := ParseShipment([]byte(text))
		got := fmt.Sprint(s.Order, s.Lines, s.Tracking)
		if err := cmp.Or(err, s.LinesErr); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestUpdateOf(t *testing.T) {
	shown := Tracking{Numbers: []string{"T1", "T2"}, Company: "UPS"}
	for _, c := range []struct {
		numbers, company string
		isNews           bool
	}{{"", "DHL", false}, {"t1", "DHL", false}, {"T2 T1", "ups", false}, {"T2 T1", "DHL", true}, {"T3", "", true}} {
		update, isNews := Tracking{Numbers: strings.Fields(c.numbers), Company: c.company}.UpdateOf(shown)
		if isNews != c.isNews || update.Company != cmp.Or(c.company, "UPS") {
			t.Errorf("%+v: got %+v and %t", c, update, isNews)
		}
	}
}

func FuzzNoShipmentIsPlannedWithoutLinesOrBeyondWhatRemains(f *testing.F) {
	f.Add(`{"order":"#1","lines":[{"sku":"MUG","quantity":4},{"line_item_id":"3","quantity":1}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseShipment([]byte(text))
		if err != nil || s.LinesErr != nil {
			return
		}
		decision, err := Plan(Facts{Shipment: s, Order: testOrder()})
		if err != nil || decision.Kind == Wait {
			return
		}
		remaining := map[string]int64{"p1": 3, "p2": 2, "p3": 1}
		for _, p := range decision.Portions {
			if p.Quantity < 1 || p.Quantity > remaining[p.ID] || p.LocationID != decision.Portions[0].LocationID {
				t.Errorf("it ships %+v", decision.Portions)
			}
		}
		if decision.Kind != Create || len(decision.Portions) == 0 {
			t.Errorf("the decision is %+v", decision)
		}
	})
}
