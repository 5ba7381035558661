package shopify

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// class says what may be done with a mutation after an attempt whose outcome is unknown, and why.
type class struct {
	safety provider.Safety
	reason string
	// conditions are what a repeatable mutation's input must meet. If it fails one, the write is sent only once.
	conditions []condition
	// mayRefuseRepeat means that the shop may answer a repeat with an error such as "not found" or "already closed".
	mayRefuseRepeat bool
	// goal, if set, is read after such an error, to confirm that the shop is as the mutation asked.
	goal *goal
	// sole, if set, finds the record of a checked mutation after an unknown outcome.
	sole soleLookup
	// candidates, if set, are read after an unknown outcome of a mutation that is sent once, for a person to judge.
	candidates *candidates
}

func keyed(reason string) class   { return class{safety: provider.Keyed, reason: reason} }
func checked(reason string) class { return class{safety: provider.Checked, reason: reason} }
func once(reason string) class    { return class{safety: provider.Once, reason: reason} }

// onceShowing is the class of a mutation that is sent once, and whose reason, if it ends in doubt, lists what it may have done.
func onceShowing(kind candidateKind, subject, reason string) class {
	return once(reason).orShowing(kind, subject)
}

// checkedAsSole is the class of a mutation whose record is known by being the only one that the shop can have.
func checkedAsSole(find soleLookup, reason string) class {
	return class{safety: provider.Checked, reason: reason, sole: find}
}

// orShowing returns the class with candidates to read. If a write gets no check and ends in doubt, its reason lists them.
func (c class) orShowing(kind candidateKind, subject string) class {
	c.candidates = &candidates{kind: kind, subject: subject}
	return c
}

// repeatable is the class of a mutation whose repeat changes nothing more, and succeeds.
func repeatable(reason string, conditions ...condition) class {
	return class{safety: provider.Repeatable, reason: reason, conditions: conditions}
}

// refusable is the class of a mutation whose repeat changes nothing more, but may be refused. The write then ends
// in doubt, since the refusal may be the result of its own first attempt.
func refusable(reason string, conditions ...condition) class {
	return class{safety: provider.Repeatable, reason: reason, conditions: conditions, mayRefuseRepeat: true}
}

// confirmed is the class of a refusable mutation whose goal can be read from the shop.
func confirmed(g goal, reason string) class {
	return class{safety: provider.Repeatable, reason: reason, mayRefuseRepeat: true, goal: &g}
}

// allowsRepeat reports whether a mutation of this class is safe to run twice with these arguments.
func (c class) allowsRepeat(arguments gjson.Result) bool {
	fails := func(required condition) bool { return !required.holds(arguments) }
	return c.safety == provider.Repeatable && !slices.ContainsFunc(c.conditions, fails)
}

// safetyOf returns a mutation's safety class before any check is attached. The config's rule comes first.
// A keyed mutation counts as one only if this request has a key, which an old API version does not take.
func (p *Provider) safetyOf(m mutation, hasKey bool) provider.Safety {
	if configured, found := p.safety[m.name()]; found {
		return configured
	}
	if hasKey {
		return provider.Keyed
	}
	if classes()[m.name()].allowsRepeat(m.arguments) {
		return provider.Repeatable
	}
	return provider.Once
}

// lessSafe returns whichever of two safety classes is less safe to send again.
func lessSafe(a, b provider.Safety) provider.Safety {
	order := []provider.Safety{provider.Read, provider.Keyed, provider.Repeatable, provider.Checked, provider.Once}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

func isDivisible(m mutation) bool {
	return m.arguments.Get("allowPartialUpdates").Bool()
}

// isBlind reports whether a mutation sets a quantity without saying what it expects to replace.
func isBlind(m mutation) bool {
	if m.name() != "inventorySetQuantities" && m.name() != "inventorySetOnHandQuantities" {
		return false
	}
	input := m.arguments.Get("input")
	rows := slices.Concat(input.Get("quantities").Array(), input.Get("setQuantities").Array())
	return input.Get("ignoreCompareQuantity").Bool() ||
		slices.ContainsFunc(rows, func(row gjson.Result) bool { return !hasAny(row, "changeFromQuantity", "compareQuantity") })
}
