package shopify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A sole record is one that the shop cannot have twice, such as the discount with a given code. It needs no stamp:
// if it exists, was made after the write was sent and is as the write asked, then the write can add nothing more.
// Gift cards and completed drafts are not treated so, since they are money and do not say who made them.

const (
	// soleAlias is the key under which a check reads the record, or the list that it is in.
	soleAlias = "sole"
	// ownApp reads the id of the app that Waybill acts as.
	ownApp     = "ownApp: currentAppInstallation { app { id } }"
	ownAppPath = "ownApp.app.id"
)

// soleRecord says how to tell a write's record in the reply to its check. It is stored in the check's notes.
type soleRecord struct {
	// Candidates is the path, in the reply's data, of one record or of a list with the newest first.
	// The other paths start at a candidate.
	Candidates string `json:"candidates"`
	ID         string `json:"id"`
	MadeAt     string `json:"made_at"`
	// MadeBy is the path of the id of the app that made the record. It is empty if Shopify does not say.
	MadeBy string `json:"made_by,omitempty"`
	// Wanted are the values that the write asked for.
	Wanted []wantedValue `json:"wanted,omitempty"`
	// Shares, if there are any, prove that the record is the sole one: a second like it
	// cannot exist if the write takes over half of one limited quantity, such as a shipped line.
	Shares []share `json:"shares,omitempty"`
}

// wantedValue is a field that a record must have. An empty value stands for null too.
type wantedValue struct {
	Name  string    `json:"name"` // for a reason, which never shows the value
	Path  string    `json:"path"`
	Value string    `json:"value,omitempty"`
	Kind  valueKind `json:"kind,omitempty"`
}

// valueKind says how two values are compared, as Shopify may spell one differently from the write.
type valueKind string

const (
	asText   valueKind = ""
	asNumber valueKind = "number"
	asTime   valueKind = "time"
)

// share is a quantity that a write takes from a limited whole, as a return does from a shipped line. Of is the path of the whole.
type share struct {
	Quantity int64  `json:"quantity"`
	Of       string `json:"of"`
}

// want requires a record to have the value of one of the write's arguments.
func (s *soleRecord) want(name, path string, kind valueKind, argument gjson.Result) {
	s.Wanted = append(s.Wanted, wantedValue{Name: name, Path: path, Kind: kind, Value: argument.String()})
}

// wantIfGiven is want for an argument whose default the shop chooses.
func (s *soleRecord) wantIfGiven(name, path string, kind valueKind, argument gjson.Result) {
	if given(argument) {
		s.want(name, path, kind, argument)
	}
}

func (w wantedValue) isIn(record gjson.Result) bool {
	found := record.Get(w.Path).String()
	switch {
	case strings.EqualFold(strings.TrimSpace(found), strings.TrimSpace(w.Value)):
		return true
	case w.Kind == asNumber:
		a, errA := strconv.ParseFloat(found, 64)
		b, errB := strconv.ParseFloat(w.Value, 64)
		return errA == nil && errB == nil && a == b
	case w.Kind == asTime:
		a, okA := parseDateTime(found)
		b, okB := parseDateTime(w.Value)
		return okA && okB && a.Unix() == b.Unix()
	}
	return false
}

// parseDateTime reads an ISO 8601 time. One with no zone, or a bare date, is taken as UTC.
func parseDateTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// identify returns the id of the write's record. If there is none, nearMiss says what speaks against each candidate.
// sentAt is by the shop's clock, and is zero if it is not known.
func (s soleRecord) identify(data gjson.Result, sentAt time.Time) (id, nearMiss string) {
	var misses []string
	for _, candidate := range data.Get(s.Candidates).Array() {
		objection := s.objection(candidate, data.Get(ownAppPath).Str, sentAt)
		if objection == "" {
			return candidate.Get(s.ID).Str, ""
		}
		misses = append(misses, fmt.Sprintf("%s, made at %s, which %s", candidate.Get(s.ID).Str, candidate.Get(s.MadeAt).Str, objection))
	}
	if len(misses) == 0 {
		return "", ""
	}
	return "", "its check found " + strings.Join(abridge(misses, maxCandidates), "; ")
}

// objection says why a record cannot be taken for the write's, or returns "" if it can.
func (s soleRecord) objection(record gjson.Result, ownAppID string, sentAt time.Time) string {
	madeAt, isDated := parseDateTime(record.Get(s.MadeAt).Str)
	differs := slices.IndexFunc(s.Wanted, func(w wantedValue) bool { return !w.isIn(record) })
	takesOverHalf := func(part share) bool {
		whole := record.Get(part.Of).Int()
		return whole > 0 && 2*part.Quantity > whole
	}
	switch {
	case !isDated || sentAt.IsZero():
		return "may be older than this write"
	case madeAt.Before(sentAt):
		return "is older than this write"
	case differs >= 0:
		return "differs in its " + s.Wanted[differs].Name
	case s.MadeBy != "" && (ownAppID == "" || record.Get(s.MadeBy).Str != ownAppID):
		return "was not made by this app"
	case len(s.Shares) > 0 && !slices.ContainsFunc(s.Shares, takesOverHalf):
		return "matches, but may be another's, as enough was shipped for two of its kind"
	}
	return ""
}
