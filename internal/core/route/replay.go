package route

// Change is how a route's result for a stored event would differ, if the route took that event now.
type Change string

// The values of Change.
const (
	Same    Change = "same"    // it would send the same, or again nothing
	Changed Change = "changed" // it would send something else
	Added   Change = "added"   // it sent nothing, and now would
	Dropped Change = "dropped" // it sent something, and now would not
	Fails   Change = "fails"   // it would make a dead letter
	Unknown Change = "unknown" // what is stored is not enough to tell
	// Unfinished means that the earlier result has not reached the destination: it is on its way, a dead letter, or cancelled.
	Unfinished Change = "unfinished"
)

// Remedy is what a replay of many events does about one of them.
type Remedy string

// The values of Remedy.
const (
	NotNeeded Remedy = "none"
	ReplayIt  Remedy = "replay"  // put it through the route again, as a new event
	CorrectIt Remedy = "correct" // update the records that it made
	LeaveIt   Remedy = "leave"   // it needs a person
)

// ReplayRules is what a person has asked of a replay of many events.
type ReplayRules struct {
	OnlyChanged bool
	Corrects    bool // a once route may update what it has made
	Force       bool // an every route may send an event a second time
}

// Comparison is what a remedy rests on.
type Comparison struct {
	Change Change
	// WasSent means that the route has delivered the event, and WasReplayed that it last did so in a replay.
	WasSent, WasReplayed bool
	HasDifferences       bool
	IsErased             bool
}

// RemedyFor returns what a replay does about one event, and for LeaveIt any reason that the change itself does not give.
// An event whose replay gave today's result is not replayed again, so a command that was interrupted can be repeated.
func (r *Route) RemedyFor(c Comparison, rules ReplayRules) (remedy Remedy, reason string) {
	refreshes := !rules.OnlyChanged && r.Deliver != Once && c.WasSent && !c.WasReplayed
	switch {
	case c.Change == Same && !refreshes, c.Change == Unfinished && !c.HasDifferences, c.IsErased:
		return NotNeeded, ""
	case c.Change == Unfinished, c.Change == Fails:
		return LeaveIt, ""
	case c.Change == Dropped:
		return LeaveIt, "Waybill removes nothing, so what was sent stays at the destination"
	case c.Change == Unknown && (rules.OnlyChanged || c.WasSent && !refreshes):
		return LeaveIt, ""
	case !c.WasSent, r.Deliver == Latest, r.Deliver == Every && rules.Force:
		return ReplayIt, ""
	case r.Deliver == Every:
		return LeaveIt, "a replay would send it a second time; add --force if the destination expects that"
	case rules.Corrects:
		return CorrectIt, ""
	}
	return LeaveIt, "a once route does not send it again; add --correct to update the record that it made"
}
