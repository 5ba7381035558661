package shopify

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// quota is a limit on one kind of write, beside the bucket that all share.
type quota struct {
	name    string
	wait    time.Duration
	message string // how Shopify says that it is reached, where it gives no code
}

var (
	// Large stores may create only so many variants a day. When the day turns is
	// not published, so one write asks again every hour.
	variantQuota = quota{name: "variants", wait: time.Hour, message: "Daily variant creation limit reached"}
	// Development and trial stores take five orders a minute.
	orderQuota = quota{name: "orders", wait: time.Minute, message: "Too many attempts. Please try again later."}
)

func quotaByMessage(text string) (quota, bool) {
	for _, q := range []quota{variantQuota, orderQuota} {
		if strings.Contains(text, q.message) {
			return q, true
		}
	}
	return quota{}, false
}

// quotaOf returns the name of the quota that a mutation is sure to draw on, or "". An upsert that turns
// out to draw on a quota is delayed alone.
func quotaOf(m mutation) string {
	switch m.name() {
	case "orderCreate":
		return orderQuota.name
	case "productCreate", "productDuplicate", "productVariantsBulkCreate":
		return variantQuota.name
	case "productSet":
		isNew := func(variant gjson.Result) bool { return !given(variant.Get("id")) }
		if !namesItsRecord.holds(m.arguments) || slices.ContainsFunc(m.arguments.Get("input.variants").Array(), isNew) {
			return variantQuota.name
		}
	}
	return ""
}
