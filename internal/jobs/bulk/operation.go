package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	origin = "bulk"

	firstPoll = time.Second
	maxPoll   = 15 * time.Second
	// clockSlack is how far the shop's clock may be behind ours.
	clockSlack = time.Hour

	recentDocument = `query($search: String, $after: String) { bulkOperations(first: 250, after: $after, query: $search) { nodes { id query } ` + shopify.PageFields + ` } }`
	pollDocument   = `query($id: ID!) { bulkOperation(id: $id) { id status errorCode objectCount url partialDataUrl } }`
)

// operation is a bulk operation as the shop reports it.
type operation struct {
	ID             string `json:"id"`
	Status         string `json:"status"`
	ErrorCode      string `json:"errorCode"`
	ObjectCount    string `json:"objectCount"`
	URL            string `json:"url"`
	PartialDataURL string `json:"partialDataUrl"`
}

func (o operation) resultsURL() string { return cmp.Or(o.URL, o.PartialDataURL) }
func (o operation) outcome() string    { return strings.TrimSpace(o.Status + " " + o.ErrorCode) }

func operationName(token string) string { return "Waybill_" + token }

func ownSubmission(target string, request provider.Request, key ...string) outbox.Submission {
	return outbox.Submission{Target: target, Request: request, Key: outbox.OwnKey(append([]string{origin}, key...)...), Priority: lane.Low, Origin: origin}
}

func createdSince(t time.Time) shopify.Variables {
	return shopify.Variables{"search": shopify.JSON("created_at:>='" + t.Add(-clockSlack).UTC().Format(time.RFC3339) + "'")}
}

// startRequest returns the request that starts an operation. It has a check, so that if its reply is lost the
// operation is looked for rather than started again.
func startRequest(shop shopify.Client, document string, v shopify.Variables, token string, after time.Time) provider.Request {
	request := shop.Request(document, v)
	found := fmt.Sprintf(`.data.bulkOperations.nodes[] | select(.query | contains(%s)) | {bulkOperation: {id}}`, shopify.JSON(operationName(token)))
	request.OwnCheck = shop.OwnCheck(recentDocument, createdSince(after), found, false)
	return request
}

// awaitOperation waits for a start write, and then for its operation to end.
func (s *Service) awaitOperation(ctx context.Context, shop shopify.Client, startWrite int64, token string, after time.Time) (op operation, err error) {
	shop.WaitsIfPaused = true
	op.ID, err = s.operationID(ctx, shop, startWrite, token, after)
	if err != nil {
		return op, err
	}
	for wait := firstPoll; loop.Sleep(ctx, wait); wait = min(wait+wait/4, maxPoll) {
		data, err := shop.Query(ctx, pollDocument, shopify.Variables{"id": shopify.JSON(op.ID)})
		_, failed := errors.AsType[*shopify.ReadError](err)
		if failed && time.Since(after) < 10*24*time.Hour {
			continue // a failed poll does not stop the operation, which may run for ten days
		}
		if err != nil && !failed {
			return op, err
		}
		if err != nil || json.Unmarshal([]byte(data.Get("bulkOperation").Raw), &op) != nil || !data.Get("bulkOperation").IsObject() {
			return op, &jobFailedError{provider.Unknown, "the shop no longer shows bulk operation " + op.ID}
		}
		if slices.Contains([]string{"COMPLETED", "FAILED", "CANCELED", "EXPIRED"}, op.Status) {
			return op, nil
		}
	}
	return op, ctx.Err()
}

// operationID returns the id of the operation that a write started.
func (s *Service) operationID(ctx context.Context, shop shopify.Client, startWrite int64, token string, after time.Time) (id string, err error) {
	w, err := run.AwaitWrite(ctx, s.Outbox, startWrite)
	if err != nil {
		return "", err
	}
	result, err := s.mutationPayload(ctx, w)
	id = result.Get("bulkOperation.id").Str
	if err != nil || id != "" {
		return id, err
	}
	attempts, err := s.Outbox.Attempts(ctx, w.ID)
	err = cmp.Or(err, s.cancelIfDead(ctx, w))
	if err != nil {
		return "", err
	}
	// The attempts are used rather than the write's state, because cancelling the write changes its state.
	if !slices.ContainsFunc(attempts, func(a outbox.Attempt) bool { return a.Verdict == provider.Unknown || a.Verdict == provider.Applied }) {
		verdict := provider.Unsent
		if len(attempts) > 0 && attempts[len(attempts)-1].Verdict == provider.Refused {
			verdict = provider.Refused
		}
		return "", &jobFailedError{verdict, "the bulk operation was not started: " + w.Reason}
	}

	// The write's own check read only one page, and may have come too soon, so look through all recent operations.
	err = shop.Each(ctx, recentDocument, "bulkOperations", "", createdSince(after), func(node gjson.Result) error {
		if strings.Contains(node.Get("query").Str, operationName(token)) {
			id = node.Get("id").Str
		}
		return nil
	})
	if err == nil && id == "" {
		err = &jobFailedError{provider.Unknown, "the bulk operation may have been started, and cannot be found: " + w.Reason}
	}
	return id, err
}
