package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
)

// A check and a step's find each have a found expression, which picks a record out of a successful reply. They differ in what
// several records mean. A check asks only whether its write took effect, so the first will do. A find must not guess between them.

// maxFoundValues is how many values a find's expression may give, counting those that mean "absent".
const maxFoundValues = 100_000

const noRecord = "the check found no record"

// isAbsent reports whether a value, as the result of a search, means that nothing was found.
func isAbsent(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "false", "[]", "{}", "0", `""`}, string(value))
}

// markAbsent records that a found expression gave no record. Only a 2xx reply is proof of that.
func markAbsent(outcome *provider.Outcome) {
	outcome.Verdict, outcome.Reason = provider.Absent, noRecord
	outcome.Conclusive = outcome.Response.Status/100 == 2
}

// AnswerCheck applies a check's found expression to its successful reply. The verdict then stays Applied,
// with the first record as the reply for the write's caller; or is Absent; or Refused, if the expression fails.
func AnswerCheck(found string, definitions *jq.Definitions, outcome *provider.Outcome) {
	var record json.RawMessage
	expr, err := definitions.Compile(found)
	if err == nil {
		record, err = expr.First(outcome.Response.Body)
	}
	switch {
	case err != nil:
		outcome.Verdict, outcome.Reason = provider.Refused, "found: "+err.Error()
	case isAbsent(record):
		markAbsent(outcome)
	default:
		outcome.Reason = "its reply was lost, and its check found the record"
		outcome.Response = provider.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: definitions.Verbatim(found, outcome.Response.Body, record)}
	}
}

// AnswerFind applies a finder to the JSON of a successful reply. The verdict is then Applied,
// with the record as the reply; Absent; or Refused, if the expression fails or gives several records.
func AnswerFind(finder *provider.Finder, definitions *jq.Definitions, reply []byte, outcome *provider.Outcome) {
	records, err := findRecords(finder, definitions, reply)
	switch {
	case err != nil:
		outcome.Verdict, outcome.Reason = provider.Refused, "found: "+err.Error()
	case len(records) == 0:
		markAbsent(outcome)
	case len(records) > 1:
		outcome.Verdict = provider.Refused
		outcome.Reason = fmt.Sprintf("there are %d such records, among them %s and %s; keep one at the target, or narrow the search",
			len(records), excerpt(string(records[0])), excerpt(string(records[1])))
	default:
		outcome.Reason, outcome.Response = "its find saw the record", provider.FoundReply(records[0])
	}
}

func findRecords(finder *provider.Finder, definitions *jq.Definitions, reply []byte) (records []json.RawMessage, err error) {
	expr := finder.Compiled
	if expr == nil {
		expr, err = definitions.Compile(finder.Found, finder.Variables...)
		if err != nil {
			return nil, err
		}
	}
	records, err = expr.All(maxFoundValues, reply, finder.Values...)
	return slices.DeleteFunc(records, isAbsent), err
}
