package books

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/lib/sheet"
)

var (
	timeOfDay = regexp.MustCompile(`(?i),?[ T]\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?$`)
	// yearLast matches a date whose day and month could be in either order.
	yearLast = regexp.MustCompile(`^(\d{1,2})[/-](\d{1,2})[/-](\d{4})$`)
	// serialDate matches a spreadsheet's count of days, which is how a workbook gives a date that has a time of day.
	serialDate = regexp.MustCompile(`^([3-6]\d{4})([.,]\d+)?$`)
)

// dateOrder is what a file's dates show of whether the day or the month comes first, as in 13/01/2027 or 01/13/2027.
type dateOrder struct{ hasDayFirst, hasMonthFirst bool }

func (o *dateOrder) observe(text string) {
	if parts := yearLast.FindStringSubmatch(timeOfDay.ReplaceAllString(text, "")); parts != nil {
		first, _ := strconv.Atoi(parts[1]) // the pattern admits only digits
		second, _ := strconv.Atoi(parts[2])
		o.hasDayFirst, o.hasMonthFirst = o.hasDayFirst || first > 12, o.hasMonthFirst || second > 12
	}
}

// dating places an ERP's date or time in or out of a period. One with no offset is taken as it is written.
func (o dateOrder) dating(text string, p period) (dating, error) {
	if text == "" {
		return undated, nil
	}
	day, err := o.dayOf(text, p)
	if err != nil {
		return undated, err
	}
	if day < p.firstDay() || day > p.lastDay() {
		return datedOutside, nil
	}
	return datedInside, nil
}

func (o dateOrder) dayOf(text string, p period) (string, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05 Z0700"} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return p.dayOf(at), nil
		}
	}
	if parts := serialDate.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // the pattern admits only digits
		return time.Date(1899, time.December, 30+days, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), nil
	}
	date := timeOfDay.ReplaceAllString(text, "")
	switch parts := yearLast.FindStringSubmatch(date); {
	case parts != nil && o.hasDayFirst && !o.hasMonthFirst:
		date = fmt.Sprintf("%s-%s-%s", parts[3], parts[2], parts[1])
	case parts != nil && o.hasMonthFirst && !o.hasDayFirst:
		date = fmt.Sprintf("%s-%s-%s", parts[3], parts[1], parts[2])
	}
	return sheet.Date(date)
}
