package run

import (
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/core/api"
)

var limitSyntax = regexp.MustCompile(`^(\d{1,9}|\d{1,4}(\.\d+)?%)$`)

// Limit is a number, such as 200, or a share, such as 10%. It is exact, so a value at the limit is never past it.
type Limit string

// IsOn reports whether there is a limit.
func (l Limit) IsOn() bool { return l != "" && l != api.GuardOff }

// IsShare reports whether the limit is a share.
func (l Limit) IsShare() bool { return strings.HasSuffix(string(l), "%") }

func (l Limit) isValid() bool { return !l.IsOn() || limitSyntax.MatchString(string(l)) }

// Of returns the limit's number, or its share of a whole.
func (l Limit) Of(whole decimal.Decimal) decimal.Decimal {
	number, _ := decimal.NewFromString(strings.TrimSuffix(string(l), "%")) // CheckOptions has checked it.
	if l.IsShare() {
		return number.Mul(whole).Shift(-2)
	}
	return number
}

// IsExceeded reports whether a count is above the limit for a whole.
func (l Limit) IsExceeded(count, whole int) bool { return l.IsOn() && l.compare(count, whole) > 0 }

func (l Limit) isMissed(count, whole int) bool { return l.IsOn() && l.compare(count, whole) < 0 }

func (l Limit) compare(count, whole int) int {
	return decimal.NewFromInt(int64(count)).Cmp(l.Of(decimal.NewFromInt(int64(whole))))
}
