package rest

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Layouts with seconds also read a fraction after them.
var (
	offsetLayouts = []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00",
		"2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 UTC", "Mon, 02 Jan 2006 15:04:05 GMT", time.RFC1123Z,
	}
	localLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

	spaceAfterDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d) `)
	// epochTime matches a count since 1970, bare or as .NET writes it.
	epochTime = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)|/Date\((\d+)(?:[+-]\d{4})?\)/)$`)
)

// maxEpochSeconds is in the year 2286. A count since 1970 is taken to be in the first of seconds, milliseconds and
// microseconds that puts it before then.
const maxEpochSeconds = 1e10

// parseRecordTime reads the time at which a record changed. It returns the zero time for a value that says
// nothing of the order of changes: an empty one, a placeholder such as year 1, or an hour that the zone's clocks show twice.
func parseRecordTime(value gjson.Result, zone *time.Location) (time.Time, error) {
	text := strings.TrimSpace(value.String())
	if text == "" || value.Type == gjson.False {
		return time.Time{}, nil
	}
	at, isTime := parseTimeText(text, zone)
	switch {
	case !isTime:
		return at, fmt.Errorf("%.80q is not a time that Waybill can read; convert it, as with strptime(\"%%d/%%m/%%Y %%H:%%M\") | todate", text)
	case at.UTC().Year() <= 1970 || at.UTC().Year() >= 9000:
		return time.Time{}, nil
	}
	return at.UTC().Truncate(time.Microsecond), nil
}

func parseTimeText(text string, zone *time.Location) (_ time.Time, isTime bool) {
	if match := epochTime.FindStringSubmatch(text); match != nil {
		count, _ := strconv.ParseFloat(match[1]+match[2], 64) // One that is out of range is infinite, and fits no unit.
		for _, perSecond := range []float64{1, 1e3, 1e6} {
			if count < maxEpochSeconds*perSecond {
				return time.UnixMicro(int64(math.Round(count * (1e6 / perSecond)))).UTC(), true
			}
		}
		return time.Time{}, false
	}
	text = spaceAfterDate.ReplaceAllString(text, "${1}T")
	for _, layout := range offsetLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	for _, layout := range localLayouts {
		at, err := time.ParseInLocation(layout, text, zone)
		if err != nil {
			continue
		}
		if isShownTwice(at) {
			return time.Time{}, true
		}
		return at, true
	}
	return time.Time{}, false
}

// isShownTwice reports whether a zone's clocks also show a time at another moment, because they are put back.
func isShownTwice(at time.Time) bool {
	_, before := at.Add(-24 * time.Hour).Zone()
	_, after := at.Add(24 * time.Hour).Zone()
	shift, shown := time.Duration(before-after)*time.Second, at.Format(time.DateTime)
	return shift > 0 && (at.Add(shift).Format(time.DateTime) == shown || at.Add(-shift).Format(time.DateTime) == shown)
}

// earliestWallClock returns the earliest that a zone's clocks show from a moment on. Just before they are put back, that is not what they show at that moment.
func earliestWallClock(at time.Time, zone *time.Location) string {
	_, now := at.In(zone).Zone()
	_, soon := at.Add(time.Hour).In(zone).Zone()
	return at.In(time.FixedZone("", min(now, soon))).Format(localLayouts[0])
}
