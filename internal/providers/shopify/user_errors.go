package shopify

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// finding is the meaning of one error in a reply, or of all the errors of one mutation.
type finding struct {
	verdict         provider.Verdict
	reason          string
	wait            time.Duration
	quota           string
	started         bool // see provider.Outcome.Started
	beforeExecution bool // the error stops a document before any field runs
	hasNoCode       bool // a user error with no code, whose wording Waybill does not know
}

var (
	refused              = finding{verdict: provider.Refused}
	refusedBeforeRunning = finding{verdict: provider.Refused, beforeExecution: true}
	busy                 = finding{verdict: provider.Busy}
	serverFault          = finding{verdict: provider.Unknown}
	inProgress           = finding{verdict: provider.Busy, started: true}
	keySpent             = finding{verdict: provider.KeySpent}
	// featureLimit is a limit of one feature. It says nothing about the bucket, so only this write waits.
	featureLimit = finding{verdict: provider.Busy, wait: time.Minute}
)

func (q quota) finding() finding {
	return finding{verdict: provider.Throttled, quota: q.name, wait: q.wait}
}

// userErrorCodes holds the user errors that are not plain refusals.
var userErrorCodes = map[string]finding{
	"IDEMPOTENCY_CONCURRENT_REQUEST":      inProgress,
	"IDEMPOTENCY_PREVIOUS_ATTEMPT_FAILED": keySpent,
	"IDEMPOTENCY_RECORD_NOT_FOUND":        {verdict: provider.Partial}, // The mutation ran, and the record that it made is gone.

	"CATALOG_CONTEXT_LOCKED":                busy,
	"FILE_LOCKED":                           busy,
	"MARKET_UPDATE_CONCURRENT_MODIFICATION": busy,
	"MEDIA_CANNOT_BE_MODIFIED":              busy,
	"OPERATION_IN_PROGRESS":                 busy,
	"ORDER_IS_TEMPORARILY_UNAVAILABLE":      busy,
	"PRICE_LIST_LOCKED":                     busy,
	"PRODUCT_LOCK_ERROR":                    busy,
	"PUBLICATION_LOCKED":                    busy,
	"TOO_MANY_ATTEMPTS_TO_REORDER_PRODUCTS": busy,

	"MODEL3D_THROTTLE_EXCEEDED": featureLimit,
	"THROTTLED":                 featureLimit,
	"TOO_MANY_REQUESTS":         featureLimit,
	"VIDEO_THROTTLE_EXCEEDED":   featureLimit,
	"VARIANT_THROTTLE_EXCEEDED": variantQuota.finding(),

	"ADJUST_QUANTITIES_FAILED":      serverFault,
	"INTERNAL_ERROR":                serverFault,
	"INTERNAL_FILE_SERVER_ERROR":    serverFault,
	"MOVE_QUANTITIES_FAILED":        serverFault,
	"SERVICE_UNAVAILABLE":           serverFault,
	"SET_ON_HAND_QUANTITIES_FAILED": serverFault,
	"TRANSIENT":                     serverFault,
}

// userErrorMessages is for errors with no code. The match is exact, since
// permanent errors also say "try again".
var userErrorMessages = map[string]finding{
	"This request is currently in progress, please try again.":                               inProgress,
	"A previous request with this idempotency key failed. Retry with a new idempotency key.": keySpent,
	"This product is currently being modified. Please try again later.":                      busy,
	"Another operation already in progress. Please wait until current one is finished.":      busy,
}

// readUserError returns the meaning of one user error. An error that Waybill does not know is a refusal.
func readUserError(mutationName string, e gjson.Result) finding {
	code, message := e.Get("code").Str, e.Get("message").Str
	f, known := userErrorCodes[code]
	if !known {
		f, known = userErrorMessages[message]
	}
	limit, limited := quotaByMessage(message)
	switch {
	case known:
	case limited && (limit != orderQuota || mutationName == "orderCreate"):
		f = limit.finding()
	case limited, code == "LIMIT_REACHED" && strings.HasPrefix(mutationName, "bulkOperation"): // elsewhere that code is permanent
		f = featureLimit
	case code == "GENERIC_ERROR" && mutationName == "productSet":
		f = serverFault
	default:
		f = finding{verdict: provider.Refused, hasNoCode: code == ""}
	}

	var path []string
	for _, step := range e.Get("field").Array() {
		path = append(path, step.String())
	}
	f.reason = describeError(code, message)
	if len(path) > 0 {
		f.reason += " (at " + strings.Join(path, ".") + ")"
	}
	return f
}

func describeError(code, message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if code == "" {
		return message
	}
	return strings.TrimSuffix(code+": "+message, ": ")
}
