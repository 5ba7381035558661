package health

// Issue is one kind of thing that the audit can find wrong.
type Issue struct {
	// Meaning and Next say what is at stake and whom to ask for what, for a reader who does not run Waybill.
	Meaning, Next string

	remedy  string      // for the operator, who has the config and a terminal
	concern ConcernType // the type of concern that reports the same trouble, or 0
}

func (i Issue) withRemedy(remedy string) Issue {
	i.remedy = remedy
	return i
}

const (
	giveKeys     = "Send an Idempotency-Key that names each change, then set require_key on the target."
	checkSecrets = "Check the target's webhook_secrets and domain; the log says why each was refused."
	useLatest    = `Set deliver = "latest" on a route that carries state.`

	askForKeys    = "Ask the developer of that program to give each change a reference of its own, which is called an idempotency key."
	askForLatest  = "Ask your Waybill operator to make that route send only the latest version of a record."
	askForSecrets = "Ask your Waybill operator to check that Waybill has the sender's current signing secret."
	askToMend     = "Ask your Waybill operator to check that Waybill is running, and to mend what stops it."
)

var (
	noTraffic = Issue{
		Meaning: "Nothing has been sent in this period, so this cannot be judged yet.", Next: "Look again once orders or other changes have gone through Waybill.",
		remedy: "Send writes through the gateway or a route, then audit again.",
	}

	missingKeys         = Issue{Meaning: "A program sends changes that would be made twice if it sent them again.", Next: askForKeys, remedy: giveKeys}
	harmlessMissingKeys = Issue{Meaning: "A program sends changes whose repeats Waybill cannot recognize, though a repeat of these does no harm.", Next: askForKeys, remedy: giveKeys}
	unsafeWrite         = Issue{
		Meaning: "If the answer to some changes is lost, a person will have to look up whether they were made.",
		Next:    "Ask your Waybill operator whether the receiving system can recognize a repeat, or can be searched for the record.",
		remedy:  "For writes that are unsafe to repeat, set key_header if the API takes keys; otherwise give them a check, or use an upsert.",
	}
	blindWrite = Issue{
		Meaning: "Some stock counts are set without regard to sales made at the same moment, which can lead to overselling.",
		Next:    "Ask the developer of that program to send the count that it expects along with each new count.",
		remedy:  "Send changeFromQuantity with each quantity that is set.",
	}

	noWebhooks = Issue{
		Meaning: "No shop has told Waybill of a change in this period, so this cannot be judged yet.", Next: "If the shop has had orders, ask your Waybill operator to connect its notifications.",
		remedy: "Have the shop deliver to /webhooks/TARGET, or set public_url and Waybill will subscribe.",
	}
	mostRefused = Issue{Meaning: "Most notifications from a shop were turned away, so its orders may arrive late or not at all.", Next: askForSecrets, remedy: checkSecrets, concern: RefusedWebhooks}
	someRefused = Issue{Meaning: "Some notifications were turned away because they could not be shown to be genuine.", Next: askForSecrets, remedy: checkSecrets}
	olderWon    = Issue{Meaning: "An older version of a record replaced a newer one, so the receiving system may be out of date.", Next: askForLatest, remedy: useLatest}
	olderLast   = Issue{Meaning: "Some updates were passed on out of order, and the receiving system has to sort them.", Next: askForLatest, remedy: useLatest}

	undecided = Issue{
		Meaning: "Some changes were not delivered, and are waiting for a person to decide on them.", Next: "An operator can retry, resolve or cancel each one under Dead letters.",
		remedy: "See `waybill writes list --state dead`, and retry, resolve or cancel each.", concern: DeadLetters,
	}

	throttled = Issue{
		Meaning: "A system told Waybill to slow down, which delays changes.",
		Next:    "Ask your Waybill operator to check the speed limit that is set for it, and whether another program shares that limit.",
	}

	otherClient = Issue{
		Meaning: "Another program is using up the shop's allowance of requests, which slows everything else.", Next: "Ask your developers which programs share Waybill's access to the shop, and to send their requests through Waybill.",
		remedy: "Find the other programs that use this app's token, and send their requests through the gateway.",
	}
	noReadings = Issue{
		Meaning: "No shop has been busy enough to show whether another program shares its allowance.", Next: "Look again once Waybill has sent more to a shop.",
		remedy: "Send a shop's requests through the gateway. For other APIs, throttles are the only sign of another client.",
	}

	pollOverdue = Issue{
		Meaning: "Waybill is behind with fetching changes from another system.", Next: askToMend,
		remedy: "Keep `waybill serve` running, and mend what the poll's latest failure names.", concern: OverduePoll,
	}
	pollFailed  = Issue{Meaning: "Waybill's latest try at fetching changes from another system failed.", Next: askToMend, remedy: "Mend what the poll's latest failure names."}
	neverPolled = Issue{Meaning: "Waybill has not yet fetched a whole list from another system.", Next: askToMend, remedy: "Keep `waybill serve` running, which makes the polls."}

	noReconciliation = Issue{
		Meaning: "Nothing compares the shop with what was delivered, so a missed order would go unnoticed.", Next: "Ask your Waybill operator to turn reconciliation on.",
		remedy: "Add a route, which turns it on, or a [reconcile.NAME] section.",
	}
	comparisonOverdue = Issue{Meaning: "Recent changes in the shop have not been compared with what was delivered.", Next: askToMend, concern: OverdueReconciliation}
	comparisonFailed  = Issue{Meaning: "The latest comparison of the shop with what was delivered failed.", Next: askToMend, concern: OverdueReconciliation}
	neverCompared     = Issue{Meaning: "The shop has not been compared with what was delivered yet.", Next: "Look again in an hour. If this is still here, ask your Waybill operator why."}
	openFindings      = Issue{Meaning: "A comparison found differences that Waybill could not repair by itself.", Next: "Open the run, where each open finding says what to do.", concern: Drift}
	notComparedLately = Issue{Meaning: "A comparison that runs only on request has not been run in this period.", Next: "Ask your Waybill operator to run it, or to put it on a schedule."}
	neverFound        = Issue{Meaning: "A comparison has never found a missed change, so nothing shows yet that it would.", Next: "Ask your Waybill operator to test it, by holding back one notification."}
)

// Evidence is where the records behind a remark are kept.
type Evidence struct {
	Records Records
	Target  string // empty for all
	RunID   int64  // of Runs; 0 for all
}

// Records is a kind of Evidence.
type Records int

// The kinds of record.
const (
	Writes Records = iota
	Events
	DeadWrites
	Traffic // a target's requests and budget
	Runs
)

// evidence returns some records of the tallies' target, or of all targets if the tallies have several.
func (all tallies) evidence(records Records) Evidence {
	for _, t := range all {
		if t.target != all[0].target {
			return Evidence{Records: records}
		}
	}
	return Evidence{Records: records, Target: all[0].target}
}
