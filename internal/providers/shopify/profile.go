package shopify

import (
	"context"
	"time"

	"github.com/tidwall/gjson"
)

// Profile is what a shop says of itself and of the app. Reading it needs no scope.
type Profile struct {
	Name, Domain, Plan string
	Development        bool
	APIVersion         string  // the version that the shop really served
	Bucket, Rate       float64 // the bucket's size in points, and its refill in points a second
	Scopes             Scopes
}

// Profile reads the shop's profile.
func (c Client) Profile(ctx context.Context) (Profile, error) {
	outcome, err := c.exchange(ctx, c.Request(`{
  shop { name myshopifyDomain plan { publicDisplayName partnerDevelopment } }
  currentAppInstallation { accessScopes { handle } }
}`, nil))
	reply := gjson.ParseBytes(outcome.Response.Body)
	shop, limit := reply.Get("data.shop"), reply.Get("extensions.cost.throttleStatus")
	profile := Profile{
		Name: shop.Get("name").Str, Domain: shop.Get("myshopifyDomain").Str,
		Plan: shop.Get("plan.publicDisplayName").Str, Development: shop.Get("plan.partnerDevelopment").Bool(),
		APIVersion: outcome.APIVersion, Bucket: limit.Get("maximumAvailable").Num, Rate: limit.Get("restoreRate").Num,
	}
	for _, handle := range reply.Get("data.currentAppInstallation.accessScopes.#.handle").Array() {
		profile.Scopes = append(profile.Scopes, handle.Str)
	}
	return profile, err
}

// TimeZone returns the shop's time zone.
func (c Client) TimeZone(ctx context.Context) (*time.Location, error) {
	data, err := c.Query(ctx, "{ shop { ianaTimezone } }", nil)
	if err != nil {
		return nil, err
	}
	name := data.Get("shop.ianaTimezone").Str
	if name == "" {
		return nil, &ReadError{Reason: "the shop gave no time zone"}
	}
	return time.LoadLocation(name)
}
