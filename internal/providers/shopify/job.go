package shopify

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// Some mutations only start their work, and return a job that tells how it is going. This file selects
// that job, and plans the check that the outbox repeats until the job ends. job_judge.go reads the answer.

// plainJob is the type that says only whether a job has run, and not whether it succeeded.
const plainJob = "Job"

// jobField is a field of a mutation's payload that stands for work in the background.
type jobField struct {
	name    string
	kind    string // its type, a key of jobKinds
	isOptIn bool   // it is null unless the mutation is given synchronous: false
}

// jobKind says how to read one type of job.
type jobKind struct {
	query string // the top-level field that finds it by id
	// progress selects how it stands. It costs no points, so it is added to the mutation too.
	progress string
	// details is selected only by a check.
	details string
}

// jobKinds has each type that mutations_gen.go names as a job. The aliases give all of them one shape.
var jobKinds = map[string]jobKind{
	plainJob:                             {query: "job", progress: "done"},
	"CustomerSegmentMembersQuery":        {query: "customerSegmentMembersQuery", progress: "done"},
	"OrderCancelJobResult":               {query: "node", progress: "done status errors { field message code }"},
	"OrderCreateMandatePaymentJobResult": {query: "node", progress: "done status errors { field message }"},
	"ShippingLabelPurchaseResult":        {query: "node", progress: "done status errors { field message code }"},
	"ProductBundleOperation":             {query: "productOperation", progress: "status errors: userErrors { field message code }"},
	"ProductDeleteOperation":             {query: "productOperation", progress: "status errors: userErrors { field message }"},
	"ProductSetOperation":                {query: "productOperation", progress: "status errors: userErrors { field message code }"},
	"ProductDuplicateOperation": {
		query: "productOperation", progress: "status errors: userErrors { field message }", details: "newProduct { id }",
	},
	"DiscountRedeemCodeBulkCreation": {
		query: "discountRedeemCodeBulkCreation", progress: "done importedCount failedCount",
		details: "codes(first: 250) { nodes { errors { field message code } } }",
	},
}

// jobNote describes a job that a mutation may start, or has started.
type jobNote struct {
	Key      string `json:"key"` // in the mutation's payload, or in the data of a check
	Kind     string `json:"kind"`
	Mutation string `json:"mutation"`
	ID       string `json:"id,omitempty"` // set once it has started
	// Cancels is set for the plain job of an orderCancel, whose only proof is the order itself.
	Cancels *cancellation `json:"cancels,omitempty"`
}

// cancellation is what an orderCancel asked for.
type cancellation struct {
	OrderID string `json:"order_id"`
	Reason  string `json:"reason"`
}

// jobCheck is the notes of the read that follows a write's jobs.
type jobCheck struct {
	Jobs []jobNote `json:"jobs"`
	// Mutations is how many the write had. With several, one job's failure does not mean that nothing ran.
	Mutations int `json:"mutations"`
}

// selectJobs makes sure that the reply will show any job that the mutation starts, whatever the caller selected.
func (n *fieldNote) selectJobs(changes *rewrite, m mutation) {
	for i, field := range m.jobs {
		if field.isOptIn && !runsAsJob(m.arguments) {
			continue
		}
		alias := changes.addSelection(m.selection, fmt.Sprint("waybillJob", i), field.name+" { id "+jobKinds[field.kind].progress+" }")
		job := jobNote{Key: alias, Kind: field.kind, Mutation: m.name()}
		if m.name() == "orderCancel" && field.kind == plainJob {
			job.Cancels = &cancellation{OrderID: m.arguments.Get("orderId").Str, Reason: m.arguments.Get("reason").Str}
		}
		n.Jobs, n.Added = append(n.Jobs, job), append(n.Added, alias)
	}
}

// startedJob returns the job in a mutation's payload, unless there is none or it has already succeeded.
// Where the payload shows one job in two ways, it takes the one that can report a failure.
func (n fieldNote) startedJob(reply gjson.Result) (job jobNote, isStarted bool) {
	if len(n.Jobs) == 0 {
		return job, false
	}
	payload := reply.Get("data." + n.Key)
	for _, candidate := range n.Jobs {
		candidate.ID = payload.Get(candidate.Key + ".id").Str
		if candidate.ID != "" && (job.ID == "" || job.Kind == plainJob) {
			job = candidate
		}
	}
	return job, job.ID != "" && job.judge(payload).verdict != provider.Applied
}

// planJobCheck sets outcome.Job to the check of the jobs that an accepted write has started, if there are any.
func planJobCheck(write provider.Plan, fields []fieldNote, reply gjson.Result, outcome *provider.Outcome) {
	check := jobCheck{Mutations: len(fields)}
	var selections, ids []string
	for _, field := range fields {
		job, isStarted := field.startedJob(reply)
		if !isStarted {
			continue
		}
		job.Key = fmt.Sprint("job", len(check.Jobs))
		check.Jobs = append(check.Jobs, job)
		selections = append(selections, job.selection())
		ids = append(ids, job.ID)
	}
	if len(check.Jobs) == 0 {
		return
	}
	body := GraphQL("", "query WaybillJobs { "+strings.Join(selections, " ")+" }", JSON(nil)).Body
	read, err := newCheckPlan(write.Request.Path, body, notes{Jobs: &check})
	if err != nil {
		outcome.Verdict, outcome.Reason = provider.Partial, "Shopify started a job that Waybill cannot ask about: "+err.Error()
		return
	}
	outcome.Job, outcome.Reason = read, "Shopify has accepted it, and is running "+strings.Join(ids, ", ")
}

// selection returns the part of a check that reads this job. The order or the merge that shows how a plain job went
// is selected after the job, so that it is at least as new.
func (j jobNote) selection() string {
	kind := jobKinds[j.Kind]
	selection := fmt.Sprintf("%s: %s(id: %s) { ... on %s { %s %s } }", j.Key, kind.query, JSON(j.ID), j.Kind, kind.progress, kind.details)
	switch {
	case j.Cancels != nil:
		selection += fmt.Sprintf(" %s: order(id: %s) { cancelledAt cancelReason }", j.orderKey(), JSON(j.Cancels.OrderID))
	case j.isMerge():
		selection += fmt.Sprintf(" %s: customerMergeJobStatus(jobId: %s) { status errors: customerMergeErrors { message } }", j.mergeKey(), JSON(j.ID))
	}
	return selection
}

func (j jobNote) orderKey() string { return j.Key + "Order" }
func (j jobNote) mergeKey() string { return j.Key + "Merge" }

// isMerge reports whether this is the plain job of a customerMerge, whose result has a query of its own.
func (j jobNote) isMerge() bool { return j.Mutation == "customerMerge" }
