package reconcile

import "cmp"

// This file is the rule of a backfill: what to do about one resource for one route. It is pure.

// choice is what a backfill does about one resource for one route.
type choice int

const (
	isKnown  choice = iota // nothing, as the route has delivered it or has it in hand
	toSend                 // give it to the route
	toAdopt                // record that the destination has it
	toAwait                // let the route take it if it ever passes when
	toIgnore               // nothing, as the route does not want it
	toLeave                // nothing, as it needs a person
)

// parentStanding is where a follow-up's parent will stand once the backfill has dealt with it.
type parentStanding int

const (
	noParent       parentStanding = iota
	parentIsNew                   // the backfill sends it, as the destination lacks it
	parentIsOwn                   // Waybill has sent it or begun to, with the follow-up's route in place
	parentIsKeyed                 // it got there in another way, and the follow-up may have come with it
	parentUnwanted                // it does not pass its route's when
	parentMissing                 // it is not there, and is not about to be sent
)

// The values of the option unseen.
const (
	sendUnseen  = "send"
	adoptUnseen = "adopt"
)

// choiceFacts is all that a choice rests on.
type choiceFacts struct {
	isTaken   bool // the route has delivered or adopted it, or has a write or a flow for it
	isAdopted bool
	isDue     bool // its state implies one of the route's topics, and passes when
	// sendsEvenIfUnseen means that it need not be looked for at the destination, although its parent was keyed in.
	// It is newer than the route, or a backfill has chosen it already, or its route sends the latest state.
	sendsEvenIfUnseen bool
	parent            parentStanding
	sighting          sighting
	unseen            string // the option
}

const (
	parentIsMissing = "its parent is neither at the destination nor about to be sent; backfill or adopt that first"
	adoptedAlone    = "it is adopted, although the destination lacked its parent; if it is not there either, undo that with `waybill routes adopt --undo`, and backfill again"
	mayBeKeyedIn    = "it may have been keyed in with its parent, and the route has no find or compare to tell; add one, or choose with --unseen send or --unseen adopt"
)

// choose returns the choice, and the reason for it where that is not plain.
func choose(f choiceFacts) (choice, string) {
	s := f.sighting
	switch {
	case f.isAdopted && f.parent == parentIsNew:
		return toLeave, adoptedAlone
	case f.isTaken:
		return isKnown, ""
	case f.parent == parentUnwanted:
		return toIgnore, "its parent does not pass when"
	case !f.isDue:
		return chooseIfNotDue(f)
	case f.parent == parentMissing:
		return toLeave, parentIsMissing
	case s.problem != "" || s.presence == doubtful:
		return toLeave, cmp.Or(s.problem, s.detail)
	case s.presence == present:
		return toAdopt, s.detail
	case s.presence == absent || f.parent != parentIsKeyed || f.sendsEvenIfUnseen || f.unseen == sendUnseen:
		return toSend, ""
	case f.unseen == adoptUnseen:
		return toAdopt, "it is taken to have been keyed in with its parent"
	}
	return toLeave, mayBeKeyedIn
}

// chooseIfNotDue deals with what the route does not want yet, such as an unpaid order. If the destination has that
// already, or may have, the route must not send it when it does fall due.
func chooseIfNotDue(f choiceFacts) (choice, string) {
	switch s := f.sighting; {
	case s.presence == present:
		return toAdopt, s.detail
	case s.presence == doubtful:
		return toLeave, s.detail
	case s.problem != "":
		return toLeave, "the route does not want it yet, and will not send it without another backfill, as it cannot be looked for: " + s.problem
	case f.parent == parentMissing:
		return toIgnore, "it does not pass when"
	}
	return toAwait, "the route does not want it yet, and sends it if it ever does"
}
