package shopify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/providers/rest"
)

// maxQuoted is how many errors a reason repeats.
const maxQuoted = 3

// verdictsBySeverity lists the verdicts from most to least severe. If a reply gives several, the most
// severe decides.
var verdictsBySeverity = []provider.Verdict{
	provider.Partial, provider.Unknown, provider.Barred, provider.Refused, provider.KeySpent, provider.Throttled, provider.Busy, provider.Applied,
}

func (p *Provider) judgeGraphQL(plan provider.Plan, reply provider.Reply) provider.Outcome {
	outcome := rest.JudgeStatus(plan, reply)
	switch {
	case outcome.Verdict == provider.Applied:
		p.judgeGraphQLBody(plan, &outcome)
	case reply.Status == http.StatusForbidden:
		// A missing scope is a 200 with ACCESS_DENIED, so a 403 concerns the token or the store, not this request.
		outcome.Verdict = provider.Barred
		outcome.Reason += "; the shop refuses this token, or the store is barred"
	}
	return outcome
}

// judgeGraphQLBody judges an HTTP 200, which is how Shopify also reports throttles,
// server faults and refusals.
func (p *Provider) judgeGraphQLBody(plan provider.Plan, outcome *provider.Outcome) {
	var n notes
	err := rest.CheckJSON(outcome.Response.Body)
	if err == nil && plan.Notes != nil {
		err = json.Unmarshal(plan.Notes, &n)
	}
	if err != nil {
		outcome.Verdict, outcome.Reason = provider.Unknown, rest.DescribeUnreadable(outcome.Response, err)
		return
	}
	reply := gjson.ParseBytes(outcome.Response.Body)

	var overall finding
	if len(n.Fields) > 0 {
		overall = judgeWrite(n.Fields, readGraphQLReply(reply), outcome)
	} else {
		overall = judgeRead(readGraphQLReply(reply))
	}
	outcome.Verdict, outcome.Reason, outcome.Started = overall.verdict, overall.reason, overall.started
	outcome.RefusedByState = overall.verdict == provider.Refused && len(n.Fields) == 1 && reply.Get("data."+n.Fields[0].Key).IsObject()
	outcome.Quota, outcome.Wait = overall.quota, max(outcome.Wait, overall.wait)
	outcome.RequestID = cmp.Or(outcome.RequestID, reply.Get("errors.0.extensions.requestId").Str)
	readCost(reply, outcome)
	if outcome.Verdict == provider.Applied {
		planJobCheck(plan, n.Fields, reply, outcome)
	}
	if n.Jobs != nil && outcome.Verdict == provider.Applied {
		n.Jobs.judge(reply, outcome)
	}
	if plan.Request.Finder != nil && outcome.Verdict == provider.Applied {
		p.judgeFind(plan.Request.Finder, reply, outcome)
	}
	if n.Found != "" && outcome.Verdict == provider.Applied {
		p.judgeCheck(n, reply, outcome)
	}
	if n.Candidates != "" && outcome.Verdict == provider.Applied {
		n.Candidates.judge(reply, outcome)
	}
	if n.Lookup != nil && (outcome.Verdict == provider.Applied || outcome.Verdict == provider.Refused) {
		n.Lookup.judge(reply, plan.WriteSentAt, outcome)
	}
}

func judgeRead(reply graphQLReply) finding {
	if len(reply.errors) == 0 && !reply.data.IsObject() {
		return finding{verdict: provider.Unknown, reason: "the reply has neither data nor errors"}
	}
	findings := []finding{{verdict: provider.Applied}}
	for _, e := range reply.errors {
		findings = append(findings, reply.readQueryError(e))
	}
	return mostSevere(findings)
}

// judgeWrite judges each mutation of a document, and returns the finding for the whole write. It also
// records each mutation's result in outcome, and removes from the reply the selections that Waybill added.
func judgeWrite(fields []fieldNote, reply graphQLReply, outcome *provider.Outcome) finding {
	var findings []finding
	var applied []fieldNote
	for _, field := range fields {
		f := judgeField(field, len(fields) == 1, reply)
		outcome.Fields = append(outcome.Fields, provider.FieldResult{Field: field.Key, Verdict: f.verdict, Reason: f.reason})
		if len(fields) > 1 && f.reason != "" {
			f.reason = field.Key + ": " + f.reason
		}
		if f.verdict == provider.Applied {
			applied = append(applied, field)
		}
		findings = append(findings, f)
		for _, added := range field.Added {
			outcome.Response.Body, _ = sjson.DeleteBytes(outcome.Response.Body, "data."+field.Key+"."+added)
		}
	}

	overall := mostSevere(findings)
	if overall.verdict == provider.KeySpent && len(fields) > 1 {
		overall.verdict = provider.Refused // New keys would run the other mutations again.
	}
	if overall.hasNoCode && len(fields) == 1 && fields[0].Safety == provider.Keyed {
		overall.verdict = provider.Conflict // The error may mean "still in progress", in words that Waybill does not know.
	}
	if len(applied) == 0 || overall.verdict == provider.Applied || overall.verdict == provider.Unknown {
		return overall
	}
	// Some mutations ran. The document may be sent again only if repeating them is harmless.
	overall.started = true
	unsafe := slices.ContainsFunc(applied, func(f fieldNote) bool { return lessSafe(f.Safety, provider.Repeatable) != provider.Repeatable })
	if unsafe || overall.verdict == provider.Refused {
		overall = finding{verdict: provider.Partial, reason: fmt.Sprintf("%d of %d mutations ran; %s", len(applied), len(fields), overall.reason)}
	}
	return overall
}

// judgeField judges one mutation by the reply's top-level errors and by its payload. If alone is true, it
// is the document's only mutation.
func judgeField(field fieldNote, alone bool, reply graphQLReply) finding {
	payload := reply.data.Get(field.Key)
	var findings []finding
	for _, e := range reply.errors {
		f, path := reply.readTopLevelError(e), e.Get("path").Array()
		if !reply.data.Exists() && (f.beforeExecution || alone) {
			path = nil // With no data, the path points into the document and not at a result.
		}
		switch {
		case len(path) > 0 && path[0].Str != field.Key:
		case payload.IsObject(): // The mutation ran, so the error concerns its selection or another field.
		case len(path) == 0 && !f.beforeExecution && !alone: // The error could be any mutation's, after others had run.
			findings = append(findings, finding{verdict: provider.Unknown, reason: f.reason})
		case len(path) > 1 && f.verdict != provider.Unknown:
			findings = append(findings, finding{verdict: provider.Partial, reason: "it ran, but an error in its selection hid the result: " + f.reason})
		default:
			findings = append(findings, f)
		}
	}
	switch {
	case payload.IsObject():
		return judgePayload(field, payload)
	case len(findings) == 0:
		return finding{verdict: provider.Unknown, reason: "the reply has no result for it"}
	}
	return mostSevere(findings)
}

// judgePayload judges a mutation that returned a payload, by its user errors and by any sign that it ran
// in part.
func judgePayload(field fieldNote, payload gjson.Result) finding {
	if len(field.Lists) == 0 && isBlank(payload) {
		return finding{verdict: provider.Partial, reason: "Waybill does not know this mutation, and its reply shows neither a result nor errors; select its userErrors"}
	}
	findings := []finding{{verdict: provider.Applied}}
	for i, list := range field.Lists {
		errs := payload.Get(list)
		if i == 0 && !errs.IsArray() && errs.Raw != "null" { // Without the list, a refusal would look like a success.
			return finding{verdict: provider.Unknown, reason: "the reply lacks the list of user errors that was asked for"}
		}
		for _, e := range errs.Array() {
			f := readUserError(field.Name, e)
			f.started = f.started || field.blamesStamp(e)
			if !field.Ensures || e.Get("code").Str != "TAKEN" {
				findings = append(findings, f)
			}
		}
		if len(findings) > 1 {
			break // Any other list repeats the same errors.
		}
	}
	f := mostSevere(findings)
	if f.verdict == provider.Applied || f.verdict == provider.Unknown {
		return f
	}
	if !field.ranInPart(payload, f.verdict) {
		return f
	}
	if field.Safety == provider.Repeatable && (f.verdict == provider.Busy || f.verdict == provider.Throttled) {
		f.started = true // The rest may yet succeed, and repeating what ran does no harm.
		return f
	}
	return finding{verdict: provider.Partial, reason: "it ran in part: " + f.reason}
}

// ranInPart reports whether a mutation that returned user errors changed something all the same, or may have.
func (n fieldNote) ranInPart(payload gjson.Result, verdict provider.Verdict) bool {
	if n.Witness != "" && payload.Get(n.Witness).String() != "" || n.Divisible && verdict == provider.Refused {
		return true
	}
	return slices.ContainsFunc(n.Results, func(key string) bool {
		list := payload.Get(key)
		if !list.Exists() {
			return verdict == provider.Refused // Without the list that was asked for, nothing shows that no item ran.
		}
		return slices.ContainsFunc(list.Array(), func(item gjson.Result) bool { return item.Type != gjson.Null })
	})
}

func isBlank(payload gjson.Result) bool {
	for name, member := range payload.ForEach {
		if name.Str != "__typename" && member.Type != gjson.Null {
			return false
		}
	}
	return true
}

// mostSevere returns the most severe finding, with the reasons of all the findings that have the same
// verdict.
func mostSevere(findings []finding) finding {
	worst := slices.MinFunc(findings, func(a, b finding) int {
		return slices.Index(verdictsBySeverity, a.verdict) - slices.Index(verdictsBySeverity, b.verdict)
	})
	var reasons []string
	for _, f := range findings {
		worst.started = worst.started || f.started
		if f.verdict == worst.verdict && f.reason != "" {
			reasons = append(reasons, f.reason)
		}
	}
	worst.reason = strings.Join(abridge(reasons, maxQuoted), "; ")
	return worst
}

// abridge returns the first few items of a list for a reason, followed by a count of any that it left out.
func abridge(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// readCost reads the cost block, whose whole numbers may be written as floats.
func readCost(reply gjson.Result, outcome *provider.Outcome) {
	cost := reply.Get("extensions.cost")
	bucket := cost.Get("throttleStatus")
	level := lane.Level{
		Available: parsePoints(bucket.Get("currentlyAvailable")),
		Size:      parsePoints(bucket.Get("maximumAvailable")),
		Rate:      parsePoints(bucket.Get("restoreRate")),
	}
	if level.Size > 0 && level.Rate > 0 {
		outcome.Reading.Level = &level
	}

	requested, actual := cost.Get("requestedQueryCost"), cost.Get("actualQueryCost")
	bucketThrottle := outcome.Verdict == provider.Throttled && outcome.Quota == ""
	switch {
	case reply.Get("errors.0.extensions.code").Str == "MAX_COST_EXCEEDED":
		outcome.Reading.Price = &lane.Price{}
	case !requested.Exists():
	case bucketThrottle && level.Size > 0 && parsePoints(requested) > level.Size:
		outcome.Reading.Price = &lane.Price{}
		outcome.Verdict = provider.Refused
		outcome.Reason = fmt.Sprintf("it costs %g points and the bucket holds only %g; ask for less", parsePoints(requested), level.Size)
	case actual.Type == gjson.Number || bucketThrottle:
		outcome.Reading.Price = &lane.Price{Requested: parsePoints(requested), Actual: parsePoints(actual)}
	default: // refused after the points were taken
		outcome.Reading.Price = &lane.Price{Requested: parsePoints(requested), Actual: parsePoints(requested)}
	}
}

// parsePoints returns a figure from the cost block, or zero for one that no shop could mean. The lane
// would otherwise keep pacing by the wrong figure.
func parsePoints(figure gjson.Result) float64 {
	if n := figure.Float(); n > 0 && n < math.MaxInt32 {
		return n
	}
	return 0
}
