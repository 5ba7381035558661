package shopify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// A status in neither list counts as running. A type with no status has the empty one.
var (
	jobStatusesWithoutFailure = []string{"", "COMPLETE", "SUCCEEDED", "PURCHASED"}
	jobStatusesOfFailure      = []string{"FAILED", "PURCHASE_FAILED"}
)

// jobVerdictsByPrecedence decides between a write's jobs: the write gets the first verdict here that any of them has.
// Running comes first, so that the write waits for them all.
var jobVerdictsByPrecedence = []provider.Verdict{provider.Running, provider.Absent, provider.Partial, provider.Refused, provider.Applied}

// jobFinding is how one job stands.
type jobFinding struct {
	verdict provider.Verdict
	reason  string
	// isReported means that Shopify itself reported the failure. Otherwise Waybill inferred it from a read that may lag.
	isReported bool
}

// judge turns the reply to a check into a verdict on the write. provider.Outcome.Job lists the verdicts.
func (c jobCheck) judge(reply gjson.Result, outcome *provider.Outcome) {
	var findings []jobFinding
	var reasons []string
	for _, job := range c.Jobs {
		f := job.judge(reply.Get("data"))
		findings = append(findings, f)
		if f.reason != "" {
			reasons = append(reasons, f.reason)
		}
	}
	overall := slices.MinFunc(findings, func(a, b jobFinding) int {
		return slices.Index(jobVerdictsByPrecedence, a.verdict) - slices.Index(jobVerdictsByPrecedence, b.verdict)
	})
	outcome.Verdict, outcome.Reason, outcome.Conclusive = overall.verdict, strings.Join(reasons, "; "), overall.isReported
	if outcome.Verdict == provider.Refused && c.Mutations > 1 {
		outcome.Verdict, outcome.Reason = provider.Partial, "its other mutations may have run, but "+outcome.Reason
	}
	outcome.RefusedByState = outcome.Verdict == provider.Refused
}

// judge says how a job stands. The parent is the mutation's payload, or the data of a check.
func (j jobNote) judge(parent gjson.Result) jobFinding {
	job := parent.Get(j.Key)
	status := job.Get("status").Str
	hasFailed := slices.Contains(jobStatusesOfFailure, status)
	hasEnded := (job.Get("done").Bool() || status == "COMPLETE") && (hasFailed || slices.Contains(jobStatusesWithoutFailure, status))
	switch {
	case !job.IsObject():
		return jobFinding{verdict: provider.Absent, reason: "Shopify accepted it, but no longer knows " + j.ID + ", so how that ended is unknown"}
	case !hasEnded:
		return jobFinding{verdict: provider.Running, reason: "Shopify is still running " + j.ID}
	case hasFailed || job.Get("errors.#").Int() > 0 || job.Get("failedCount").Int() > 0:
		return j.judgeFailure(job)
	case j.Cancels != nil:
		return j.Cancels.judge(parent.Get(j.orderKey()))
	case j.isMerge():
		return j.judgeMerge(parent.Get(j.mergeKey()))
	}
	return jobFinding{verdict: provider.Applied}
}

// judgeMerge reads the result of a customerMerge whose plain job has run.
func (j jobNote) judgeMerge(merge gjson.Result) jobFinding {
	switch merge.Get("status").Str {
	case "":
		return jobFinding{verdict: provider.Absent, reason: "its job has ended, but Shopify does not say how the merge went"}
	case "COMPLETED":
		return jobFinding{verdict: provider.Applied}
	case "FAILED":
		return j.judgeFailure(merge)
	}
	return jobFinding{verdict: provider.Running, reason: "Shopify is still merging the customers"}
}

// judgeFailure reads a job that reports a failure. It is a refusal unless the job made something, or blames Shopify's servers.
func (j jobNote) judgeFailure(job gjson.Result) jobFinding {
	findings := []finding{refused}
	for _, e := range slices.Concat(job.Get("errors").Array(), job.Get("codes.nodes.#.errors|@flatten").Array()) {
		f := readUserError(j.Mutation, e)
		if f.verdict != provider.Unknown {
			f.verdict = provider.Refused // Waiting would not help, since the job has ended.
		}
		findings = append(findings, f)
	}
	worst := mostSevere(findings)
	reason := cmp.Or(worst.reason, "Shopify gave no reason")

	f := jobFinding{verdict: provider.Partial, isReported: true}
	switch imported := job.Get("importedCount").Int(); {
	case imported > 0:
		f.reason = fmt.Sprintf("its job made %d of the codes, and refused %d: %s", imported, job.Get("failedCount").Int(), reason)
	case job.Get("newProduct.id").Exists():
		f.reason = "its job made " + job.Get("newProduct.id").Str + ", and then failed: " + reason
	case worst.verdict == provider.Unknown, job.Get("status").Str == "SUCCEEDED", job.Get("status").Str == "PURCHASED":
		f.reason = "its job failed, and may have run in part: " + reason
	default:
		f.verdict, f.reason = provider.Refused, "its job failed: "+reason
	}
	return f
}

// judge reads the order whose plain job has run. Shopify refuses to cancel an order twice, so the order was open when the job began.
func (c cancellation) judge(order gjson.Result) jobFinding {
	switch reason := order.Get("cancelReason").Str; {
	case !order.IsObject():
		return jobFinding{verdict: provider.Absent, reason: "its job has ended, but the order cannot be read"}
	case order.Get("cancelledAt").Str == "":
		return jobFinding{verdict: provider.Refused, reason: "its job has ended, and the order is not cancelled; Shopify says why only from API version 2026-10"}
	case reason != c.Reason:
		return jobFinding{verdict: provider.Absent, reason: fmt.Sprintf(
			"its job has ended, but the order was cancelled for the reason %s and not %s, so probably by someone else", reason, c.Reason)}
	}
	return jobFinding{verdict: provider.Applied}
}
