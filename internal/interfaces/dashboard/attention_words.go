package dashboard

import (
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/jobs/health"
	"github.com/waybill/waybill/internal/lib/english"
)

// feedsPage lists the feeds.
const feedsPage = "/files"

// describeConcern puts a concern into words for someone who does not run Waybill.
func describeConcern(c health.Concern) attentionItem {
	item := describeTargetConcern(c)
	if item.Headline == "" {
		item = describeJobConcern(c)
	}
	item.Reason = withoutOptions(c.Reason) // The item has its own advice.
	if len(c.Targets) > 1 {
		for _, name := range c.Targets[:min(len(c.Targets), maxNamed)] {
			item.Examples = append(item.Examples, namedLink{name, "/targets/" + name})
		}
		item.HasMore = len(c.Targets) > maxNamed
	}
	return item
}

// describeTargetConcern is for the concerns about traffic to or from a target. It returns the zero value for any other.
func describeTargetConcern(c health.Concern) attentionItem {
	where, open := targetsOf(c), namedLink{"Open " + firstTarget(c), "/targets/" + firstTarget(c)}
	seeQueue := namedLink{"See what is waiting", link("/writes", "target", onlyTarget(c), "state", "queued")}
	switch c.Type {
	case health.RefusedCredentials:
		return newItem(bad, "Waybill has lost its access to "+where,
			"Changes are kept, and none is sent. An operator must restore the access, and then press Resume.", open)
	case health.Down:
		return newItem(bad, where+" "+agree(len(c.Targets), "is", "are")+" not answering",
			"Changes are kept, and go on by themselves once there is an answer. If this lasts, tell whoever runs that system.", seeQueue)
	case health.RefusedWebhooks:
		return newItem(bad, counted(c.Count, "webhook", "was", "were")+" turned away since "+c.Since.UTC().Format("15:04 UTC")+", as Waybill could not tell that "+where+" sent "+agree(c.Count, "it", "them"),
			"Webhooks are how Waybill hears of new orders and other changes, so those may be late or missing. Ask an operator to check that Waybill has the current signing secret.",
			namedLink{"See what did arrive", link("/events", "target", onlyTarget(c))})
	case health.DeadLetters:
		next := "Nothing more happens until an operator corrects and retries, or cancels."
		if c.Unsettled > 0 {
			next = "Look in " + where + " to see what arrived. An operator can then record the answer, and retry what is missing."
		}
		return newItem(bad, deadLettersHeadline(c, "change", false), next, namedLink{"See the changes", link("/dead-letters", "target", onlyTarget(c))})
	case health.OldQueue:
		return newItem(warning, counted(c.Count, "change", "is", "are")+" waiting for "+where+oldestFor(c), "Nothing is lost. If the number does not fall, tell an operator.", seeQueue)
	case health.UnroutedEvents:
		return newItem(bad, counted(c.Count, "change", "has", "have")+" arrived from "+where+" and not been passed on"+oldestFor(c),
			"Nothing is lost. Ask an operator to look for the cause in Waybill's log.", namedLink{"See the changes", link("/events", "target", onlyTarget(c), "outcome", "pending")})
	case health.StalledSteps:
		return newItem(warning, counted(c.Count, "change", "is", "are")+" held up on the way from "+where+oldestFor(c),
			"Waybill must look something up in a system that is paused, down or slow, and goes on once it can. See below which one is not up.", open)
	case health.Paused:
		headline := "Sending to " + where + " is paused"
		if c.Count > 0 {
			headline += ", and " + counted(c.Count, "change", "is", "are") + " waiting"
		}
		return newItem(warning, headline, "Changes are kept until an operator presses Resume.", open)
	case health.Removed:
		return newItem(warning, counted(c.Count, "change", "is", "are")+" left for "+where+", which Waybill no longer sends to",
			"An operator can cancel what is left, or set that system up again.", namedLink{"See the changes", link("/writes", "target", onlyTarget(c))})
	case health.UndeliveredAlerts:
		return newItem(warning, counted(c.Count, "alert", "has", "have")+" not reached your chat channel",
			"Until an operator mends the channel's address, only this page tells of problems.", namedLink{"See the alerts", link("/writes", "target", onlyTarget(c))})
	case health.LostSubscriptions:
		next := "Waybill has asked for them again, and fetches what it missed. If this comes back, ask an operator to check that Shopify can reach Waybill."
		if c.Unsettled > 0 {
			next = "Waybill is asking for them again. If this stays, ask an operator to check that Shopify can reach Waybill."
		}
		return newItem(warning, where+" stopped sending Waybill some of "+agree(len(c.Targets), "its", "their")+" webhooks", next, open)
	case health.RetiredVersion:
		return newItem(warning, "Shopify has retired an API version that is used for "+where+", and serves "+c.Name,
			"The newer version may behave differently. Ask an operator to move to a supported one.", open)
	}
	return attentionItem{}
}

// describeJobConcern is for the concerns about runs, feeds, books, polls and the audit.
func describeJobConcern(c health.Concern) attentionItem {
	where, seeRun, seeFeeds := targetsOf(c), runLink(c), namedLink{"See the feed", feedsPage}
	const decide = "Nothing has been changed yet. Someone who may run syncs should read the plan, and approve or discard it."
	switch c.Type {
	case health.BooksDiffer:
		return newItem(bad, counted(c.Count, "order", "does", "do")+" not match between "+where+" and the books "+c.Name, "Open the result, and follow each difference to its order.", seeRun)
	case health.BooksFailed:
		return newItem(bad, "The books "+c.Name+" could not be checked against "+where, "Check them again. If that fails too, give an operator this reason.", seeRun)
	case health.FeedFailed:
		return newItem(bad, "The feed "+c.Name+" is failing, so "+where+" may be out of date", "Tell whoever supplies its data. The feed goes on by itself once that is mended.", seeFeeds)
	case health.FeedHeld:
		if c.RunID == 0 {
			seeRun = seeFeeds
		}
		return newItem(warning, "The feed "+c.Name+" is waiting for approval", decide, seeRun)
	case health.FeedSilent:
		return newItem(warning, "The feed "+c.Name+" has had no new data, so "+where+" may be out of date", "Ask whoever supplies its data whether their export still runs.", seeFeeds)
	case health.FeedStale:
		return newItem(warning, "The feed "+c.Name+" keeps bringing the same data, so "+where+" may be out of date", "Ask whoever supplies its data whether their export is still current.", seeFeeds)
	case health.RunFailed:
		return newItem(bad, "The latest "+c.Name+" to "+where+" failed", "Open the run to see how far it got. Mend the cause, and run it again.", seeRun)
	case health.RunHeld:
		return newItem(warning, "The latest "+c.Name+" to "+where+" is waiting for approval", decide, seeRun)
	case health.StuckRows:
		return newItem(warning, counted(c.Count, "row", "keeps", "keep")+" conflicting with "+where+" in the "+c.Name,
			"The file and the shop have both changed, so Waybill leaves the shop as it is. Find out which is right, and correct the other.", seeRun)
	case health.OverdueReconciliation:
		return newItem(warning, "The check for missed changes in "+where+" ("+c.Name+") is "+english.Span(time.Since(c.Since))+" behind",
			"Until it runs, a missed change goes unnoticed. If this stays, tell an operator.", seeRun)
	case health.OverduePoll:
		return newItem(warning, "Waybill has not fetched all of "+c.Name+" from "+where+" for "+english.Span(time.Since(c.Since)),
			"It keeps trying, and catches up by itself. If this stays, tell an operator.", namedLink{"See what did arrive", link("/events", "target", onlyTarget(c))})
	case health.Drift:
		if c.Unsettled > 0 {
			return newItem(bad, counted(c.Unsettled, "difference", "needs", "need")+" a person, after a check of "+where+" ("+c.Name+")", "Open the run, where each one says what to do.", seeRun)
		}
		return newItem(warning, "A check of "+where+" ("+c.Name+") found and repaired "+english.Count(c.Count, "missed change"),
			"Nothing needs doing now. If it keeps happening, ask an operator why webhooks are being missed.", seeRun)
	case health.FailedCheck:
		return newItem(warning, "An audit check fails. "+c.Issue.Meaning, c.Issue.Next, namedLink{"See the audit", "/audit#" + c.Name})
	}
	return attentionItem{}
}

func newItem(tone, headline, next string, action namedLink) attentionItem {
	return attentionItem{Tone: tone, Headline: headline, Next: next, Action: action}
}

func deadLettersHeadline(c health.Concern, noun string, wasRefused bool) string {
	switch {
	case c.Unsettled == c.Count:
		return english.Count(c.Count, noun) + " may or may not have reached " + targetsOf(c)
	case c.Unsettled > 0:
		return english.Count(c.Count, noun) + " to " + targetsOf(c) + " went wrong, and " + english.Number(c.Unsettled) + " may have arrived all the same"
	case wasRefused:
		return counted(c.Count, noun, "was", "were") + " refused by " + targetsOf(c)
	}
	return english.Count(c.Count, noun) + " could not be delivered to " + targetsOf(c)
}

// agree returns the form of a word that agrees with a number.
func agree(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

// counted returns a number with its noun and a verb that agrees, such as "2 orders were".
func counted(n int, noun, singular, plural string) string {
	return english.Count(n, noun) + " " + agree(n, singular, plural)
}

func oldestFor(c health.Concern) string {
	return agree(c.Count, " for ", ", the oldest for ") + english.Span(time.Since(c.Since))
}

func targetsOf(c health.Concern) string {
	if len(c.Targets) == 1 {
		return c.Targets[0]
	}
	return english.Count(len(c.Targets), "shop")
}

func firstTarget(c health.Concern) string {
	if len(c.Targets) == 0 {
		return ""
	}
	return c.Targets[0]
}

// onlyTarget returns the target to filter a list by, which is none if the concern has several.
func onlyTarget(c health.Concern) string {
	if len(c.Targets) == 1 {
		return c.Targets[0]
	}
	return ""
}

func runLink(c health.Concern) namedLink {
	if c.RunID == 0 || len(c.Targets) > 1 {
		return namedLink{"See the runs", "/runs"}
	}
	return namedLink{"Open the run", fmt.Sprint("/runs/", c.RunID)}
}
