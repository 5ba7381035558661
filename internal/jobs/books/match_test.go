package books

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/waybill/waybill/internal/core/api"
)

// december is December 2026 in a shop five hours behind UTC.
var december = period{first: at("2026-12-01T00:00:00Z"), last: at("2026-12-31T00:00:00Z"), zone: time.FixedZone("", -5*60*60)}

var allOfDecember = rules{period: december, compared: kinds}

const (
	inOctober    = "2026-10-10T12:00:00Z"
	inDecember   = "2026-12-10T12:00:00Z"
	lastSecond   = "2027-01-01T04:59:59Z"
	afterTheEnd  = "2027-01-01T05:00:00Z"
	lateJanuary  = "2027-01-20T12:00:00Z"
	lateNovember = "2026-11-30T12:00:00Z"
)

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// dollars is an amount that the buyer paid in yen, at 100 to the dollar.
func dollars(text string) money {
	amount := decimal.RequireFromString(text)
	return money{amount, amount.Shift(2)}
}

func sale(total, placed string, transactions ...transaction) order {
	return order{
		ID: "gid://shopify/Order/7", Name: "#1007", Currency: "USD", BuyerCurrency: "JPY", PlacedAt: at(placed), CreatedAt: at(placed),
		Original: dollars(total), Ordered: dollars(total), Current: dollars(total), Transactions: transactions,
	}
}

func paid(amount, when string) transaction {
	return transaction{Kind: payments, Amount: dollars(amount), At: at(when)}
}

func refunded(amount, when string) transaction {
	return transaction{Kind: refunds, Amount: dollars(amount), At: at(when)}
}

func (o order) changed(ordered, current string) order {
	o.Ordered, o.Current = dollars(ordered), dollars(current)
	return o
}

func (o order) edited(ordered, current string) order {
	o.IsEdited = true
	return o.changed(ordered, current)
}

func (o order) cancelled() order {
	o.IsCancelled = true
	return o
}

// booked reads records such as "orders 60, payments 60 EUR inside".
func booked(text string) (records []record) {
	for item := range strings.SplitSeq(text, ",") {
		words := strings.Fields(item)
		if len(words) == 0 {
			continue
		}
		r := record{Kind: kind(words[0]), Order: "#1007", Amount: decimal.RequireFromString(words[1])}
		for _, word := range words[2:] {
			switch word {
			case "inside":
				r.Dating = datedInside
			case "outside":
				r.Dating = datedOutside
			case "page1", "page2":
				r.Digest, r.Page = "same", int(word[4])
			default:
				r.Currency = word
			}
		}
		records = append(records, r)
	}
	return records
}

func TestMatchJudgesOneOrder(t *testing.T) {
	unpaid := sale("60", inDecember)
	plain := sale("60", inDecember, paid("60", inDecember))
	inParts := sale("60", inDecember, paid("20", inDecember), paid("40", inDecember))
	halfNextMonth := sale("60", inDecember, paid("30", inDecember), paid("30", lateJanuary))
	edited := unpaid.edited("90", "80")
	returned := sale("60", inDecember, paid("60", inDecember), refunded("10", inDecember)).changed("60", "50")
	undone := sale("60", inDecember, paid("60", inDecember), refunded("60", inDecember)).changed("60", "0").cancelled()
	old := sale("60", inOctober, paid("60", inOctober), refunded("10", inDecember))
	refundPending := sale("60", inDecember, transaction{Kind: refunds, Amount: dollars("10"), At: at(inDecember), IsPending: true})
	test := plain
	test.IsTest = true
	unknown := order{Currency: "USD"}

	// want has the lines that do not match, as kind, result, the shop's amount and the ERP's. It is "-" if there is no line at all.
	for _, c := range []struct {
		name      string
		order     order
		erp, want string
	}{
		{"all agree", plain, "orders 60.00, payments 6e1", ""},
		{"nothing arrived", plain, "", "orders missing 60 0; payments missing 60 0"},
		{"a wrong mapping", plain, "orders 10.10, payments 60", "orders differs 60 10.1"},
		{"a fraction of a cent", unpaid, "orders 60.001", "orders differs 60 60.001"},
		{"an order twice", unpaid, "orders 60, orders 60", "orders doubled 60 120"},
		{"an order twice, once wrongly", unpaid, "orders 60, orders 10", "orders doubled 60 70"},
		{"an order in two parts", unpaid, "orders 25, orders 35", ""},
		{"a free order that is absent", sale("0", inDecember), "", "orders missing 0 0"},
		{"a free order twice", sale("0", inDecember), "orders 0, orders 0", "orders doubled 0 0"},
		{"one record on two pages", unpaid, "orders 60 page1, orders 60 page2", ""},
		{"two equal records on one page", unpaid, "orders 60 page1, orders 60 page1", "orders doubled 60 120"},

		{"edited, and booked as placed", edited, "orders 60", ""},
		{"edited, and booked as it is now", edited, "orders 80", ""},
		{"edited, and booked with what was removed", edited, "orders 90", ""},
		{"edited, and booked wrongly", edited, "orders 70", "orders differs 80 70"},
		{"edited to double, and booked twice as placed", unpaid.edited("120", "120"), "orders 60, orders 60", "orders doubled 120 120"},
		{"cancelled unpaid, and absent", unpaid.cancelled(), "", ""},
		{"cancelled, and booked at nothing", unpaid.cancelled(), "orders 0", ""},
		{"cancelled and refunded, and booked in full", undone, "orders 60, payments 60, refunds 60", ""},
		{"cancelled and refunded, and never taken", undone, "", ""},
		{"cancelled and refunded, with the refund lost", undone, "payments 60", "refunds missing 60 0"},
		{"cancelled, refunded next month, and never taken", sale("60", inDecember, paid("60", inDecember), refunded("60", lateJanuary)).cancelled(), "", "payments missing 60 0"},
		{"cancelled with the money kept, and absent", plain.cancelled(), "", "orders missing 60 0; payments missing 60 0"},
		{"a test order that is absent", test, "", "-"},
		{"a test order that is booked", test, "orders 60, payments 60", "orders unexpected 0 60; payments unexpected 0 60"},

		{"a deleted payment", inParts, "orders 60, payments 20", "payments missing 60 20"},
		{"a payment twice", inParts, "orders 60, payments 20, payments 40, payments 20", "payments doubled 60 80"},
		{"two payments booked as one", inParts, "orders 60, payments 60", ""},
		{"two payments booked as one, twice", inParts, "orders 60, payments 60, payments 60", "payments doubled 60 120"},
		{"one payment booked as two", plain, "orders 60, payments 25, payments 35", ""},
		{"a payment that never was", unpaid, "orders 60, payments 60", "payments unexpected 0 60"},
		{"change at the till", sale("13", inDecember, paid("20", inDecember), paid("-7", inDecember)), "orders 13, payments 13", ""},
		{"a refund", returned, "orders 60, payments 60, refunds 10", ""},
		{"a refund with the wrong sign", returned, "orders 50, payments 60, refunds -10", "refunds differs 10 -10"},
		{"a deposit booked as the order", sale("60", inDecember, paid("20", inDecember), refunded("20", inDecember)).changed("60", "0").cancelled(),
			"orders 20, payments 20, refunds 20", "orders differs 60 20"},
		{"goods taken back with no money, and the order absent", plain.changed("60", "50"), "payments 60", "orders missing 60 0"},
		{"edited, with a refund of goods and one of none", sale("60", inDecember, paid("80", inDecember), refunded("13", inDecember)).edited("90", "70"),
			"orders 80, payments 80, refunds 13", ""},
		{"a second copy that was reversed", unpaid, "orders 60, orders 60, orders -60", ""},
		{"a test order that was reversed", test, "orders 60, orders -60", "-"},
		{"an altered refund", returned, "orders 60, payments 60, refunds 1", "refunds differs 10 1"},
		{"a refund that was reversed", returned, "orders 60, payments 60, refunds 10, refunds -10", "refunds differs 10 0"},
		{"the empty refund of an edit", edited, "orders 80, refunds 0", ""},
		{"a pending refund that is booked", refundPending, "orders 60, refunds 10", ""},
		{"a pending refund that is not", refundPending, "orders 60", ""},

		{"paid in the month's last second", sale("60", inDecember, paid("60", lastSecond)), "orders 60", "payments missing 60 0"},
		{"paid a second later, and not listed", sale("60", inDecember, paid("60", afterTheEnd)), "orders 60", ""},
		{"paid a second later, and listed", sale("60", inDecember, paid("60", afterTheEnd)), "orders 60, payments 60", ""},
		{"paid a second later, and booked in the month", sale("60", inDecember, paid("60", afterTheEnd)), "orders 60, payments 60 inside", ""},
		{"paid in the month, and booked after it", sale("60", inDecember, paid("60", lastSecond)), "orders 60, payments 60 outside", ""},
		{"half next month, with both listed", halfNextMonth, "orders 60, payments 30, payments 30", ""},
		{"half next month, booked as one", halfNextMonth, "orders 60, payments 60", ""},
		{"half next month, and this month's twice", halfNextMonth, "orders 60, payments 30 inside, payments 30 inside", "payments doubled 30 60"},
		{"half next month, and this month's lost", halfNextMonth, "orders 60, payments 30 outside", "payments missing 30 0"},
		{"this month's refund of an old order", old, "orders 60, payments 60, refunds 10", ""},
		{"this month's refund of an old order, lost", old, "", "refunds missing 10 0"},
		{"an old order's own fault", sale("60", inOctober, paid("60", inOctober)), "orders 1, payments 1", "-"},
		{"an old order booked again this month", sale("60", inOctober), "orders 60 inside", "orders unexpected 0 60"},
		{"last month's last order booked this month", sale("60", lateNovember), "orders 60 inside", ""},
		{"last month's last order booked this month, in parts", sale("60", lateNovember), "orders 25 inside, orders 35 inside", ""},
		{"last month's last order booked this month, wrongly", sale("60", lateNovember), "orders 6 inside", "orders differs 0 6"},
		{"last month's last order booked in both months", sale("60", lateNovember), "orders 60 outside, orders 60 inside", "orders doubled 0 60"},
		{"what an edit added to an old order", sale("60", inOctober).edited("90", "90"), "orders 30 inside", ""},
		{"an undated refund that an old order never had", sale("60", inOctober, paid("60", inOctober)), "refunds 10", "refunds unexpected 0 10"},

		{"no such order", unknown, "orders 5, payments 5", "orders unexpected 0 5; payments unexpected 0 5"},
		{"no such order, in another month", unknown, "orders 5 outside, orders 5 EUR outside", "-"},
		{"no such order, in another currency", unknown, "orders 5 EUR", "orders unexpected 0 5 EUR"},
		{"booked in the buyer's currency", plain, "orders 6000 JPY, payments 60 USD", ""},
		{"the shop's amount under the buyer's currency", unpaid, "orders 60 JPY", "orders differs 6000 60 JPY"},
		{"the right number in the wrong currency", unpaid, "orders 60 EUR", "orders differs 60 0; orders differs 0 60 EUR"},
	} {
		lines := match(allOfDecember, c.order, booked(c.erp))
		var got []string
		for _, l := range slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.result == matched }) {
			got = append(got, strings.TrimSuffix(fmt.Sprint(l.kind, " ", l.result, " ", l.shop, " ", l.erp, " ", l.currency), " USD"))
		}
		if len(lines) == 0 {
			got = []string{"-"}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestMatchGivesTheAmountsThatEachSideHasInThePeriod(t *testing.T) {
	negative, strict := allOfDecember, allOfDecember
	negative.hasNegativeRefunds, strict.followsEdits = true, true
	edited, returned := sale("60", inDecember).edited("90", "80"), sale("60", inOctober, refunded("10", inDecember))
	unconfirmed := refunded("10", inDecember)
	unconfirmed.IsPending = true
	for _, c := range []struct {
		name      string
		rules     rules
		order     order
		erp, want string
	}{
		{"refunds are negative", negative, returned, "refunds -10", "matched 10 10"},
		{"refunds are negative, but not this one", negative, returned, "refunds 10", "differs 10 -10"},
		{"an edit that must be followed, and is", strict, edited, "orders 80", "matched 80 80"},
		{"an edit that must be followed, and is not", strict, edited, "orders 60", "differs 80 60"},
		{"an edit whose removal is not followed", strict, edited, "orders 90", "differs 80 90"},
		{"a refund is no edit", strict, sale("60", inDecember).changed("60", "50"), "orders 60", "matched 60 60"},
		{"an order that the ERP dates later", allOfDecember, sale("60", lastSecond), "orders 60 outside", "matched 60 0"},
		{"an order that the shop dates earlier", allOfDecember, sale("60", lateNovember), "orders 60 inside", "matched 0 60"},
		{"a payment that the shop dates later", allOfDecember, sale("60", inOctober, paid("60", afterTheEnd)), "payments 60 inside", "matched 0 60"},
		{"a pending refund that is booked", allOfDecember, sale("60", inDecember, unconfirmed), "orders 60, refunds 10", "matched 60 60; matched 0 10"},
	} {
		var got []string
		for _, l := range match(c.rules, c.order, booked(c.erp)) {
			got = append(got, fmt.Sprint(l.result, " ", l.shop, " ", l.erp))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestMatchComparesOnlyTheGivenKinds(t *testing.T) {
	lines := match(rules{period: december, compared: []kind{payments}}, sale("60", inDecember, paid("60", inDecember), refunded("5", inDecember)), booked("payments 60"))
	if len(lines) != 1 || lines[0].kind != payments || lines[0].result != matched {
		t.Errorf("got %+v", lines)
	}
}

// The amounts come from a small range, so that many are equal by chance.
func TestAnyOneFaultInDatedPaymentsIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o, records := sale("9", inDecember), booked("orders 9")
		for i := range rapid.IntRange(1, 5).Draw(t, "payments") {
			amount, when, dating := fmt.Sprint(rapid.IntRange(1, 3).Draw(t, "amount")), inDecember, "inside"
			if i > 0 && rapid.Bool().Draw(t, "later") {
				when, dating = lateJanuary, "outside"
			}
			o.Transactions, records = append(o.Transactions, paid(amount, when)), append(records, booked("payments "+amount+" "+dating)...)
		}
		fault := rapid.SampledFrom([]result{matched, missing, doubled, differs}).Draw(t, "fault")
		switch fault {
		case missing:
			records = append(records[:1], records[2:]...)
		case doubled:
			records = append(records, records[1])
		case differs:
			records[1].Amount = records[1].Amount.Add(decimal.New(1, -2))
		}
		if got := match(allOfDecember, o, records)[1].result; got != fault {
			t.Fatalf("got %s, want %s", got, fault)
		}
	})
}

func TestTallyCountsAnOrderOnceAndTiesOut(t *testing.T) {
	var sums tally
	sums.add(match(allOfDecember, sale("60", inDecember).edited("90", "80"), booked("orders 60")))
	sums.add(match(allOfDecember, sale("10", inDecember, paid("10", inDecember)), booked("orders 10, orders 10")))
	sums.add(match(allOfDecember, order{Currency: "USD"}, booked("orders 0.125 KWD")))
	sums.add(match(allOfDecember, sale("7", lateNovember), booked("orders 7 inside")))
	if want := (api.BooksCounts{Matched: 1, Doubled: 1, Unexpected: 1}); sums.counts() != want || sums.LackingEdits != 1 {
		t.Errorf("got %+v", sums.counts())
	}
	var got []string
	for _, total := range sums.Totals {
		got = append(got, fmt.Sprint(total.view()))
	}
	want := "{orders KWD 0.000 0.125 0.125 0.000 0.000 0.000 0.000 0.125 0.000} " +
		"{orders USD 90.00 87.00 -3.00 -13.00 0.00 10.00 0.00 0.00 0.00} {payments USD 10.00 0.00 -10.00 0.00 -10.00 0.00 0.00 0.00 0.00}"
	if strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestAnOrdersNumberIsNotTakenForAnotherOrdersID(t *testing.T) {
	for lengths, want := range map[idLengths]string{{13, 13}: "[7 #1007 1007]", {1, 1}: "[7 #1007 1007]", {1, 5}: "[7 #1007]"} {
		if got := fmt.Sprint(lengths.keysOf(sale("1", inDecember))); got != want {
			t.Errorf("%v: got %s, want %s", lengths, got, want)
		}
	}
}
