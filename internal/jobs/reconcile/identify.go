package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// This file finds which of a shop's resources a person means by an id, an order's name or an order's number.

const (
	// firstLongID tells ids from orders' numbers, since Shopify's ids have had at least ten digits for years.
	firstLongID = 1_000_000_000
	// shopTimeout is how long one read may take before the shop counts as unreadable.
	shopTimeout = 30 * time.Second
)

// identified is the resource that a person means, or why there is none.
type identified struct {
	resource, refusal string
	// unchecked is why the id is taken on trust, if it is: the shop may hide it or, if shopFailed, could not be read.
	unchecked  string
	shopFailed bool
}

// reference is what a person gave, read as an id if it can be.
type reference struct {
	text     string
	resource string // empty if it is no id
	number   uint64
	// mayBeName means that it is worth a search among the orders' names.
	mayBeName bool
}

func newReference(kind shopify.Kind, text string) reference {
	ref := reference{text: strings.TrimSpace(text)}
	if resource, isID := kind.ParseID(ref.text); isID {
		ref.resource, ref.number = resource, numberOf(resource)
	}
	isPlainID := strings.HasPrefix(ref.text, "gid://") || ref.number >= firstLongID
	ref.mayBeName = kind == shopify.Order && !isPlainID && strings.Trim(ref.text, "#") != "" && len(ref.text) <= maxID
	return ref
}

func numberOf(resource string) uint64 {
	number, _ := strconv.ParseUint(shopify.Number(resource), 10, 64) // No resource gives 0.
	return number
}

// shopView is what a shop has said of some references.
type shopView struct {
	kind   shopify.Kind
	exists map[string]bool     // by resource
	named  map[string][]string // by the text of a reference
	// hidesOld means that the shop does not show what belongs to orders over 60 days old. newestOrder is then the highest id of an order, or 0.
	hidesOld    bool
	newestOrder uint64
	failure     string // why the shop could not be read, if it could not
}

// identify returns what a reference means. It is pure.
func (v shopView) identify(ref reference) identified {
	matches := slices.Clone(v.named[ref.text])
	if v.exists[ref.resource] && !slices.Contains(matches, ref.resource) {
		matches = append(matches, ref.resource)
	}
	// Only what must be an id can be taken on trust. A short number must be one if it is below every order's number,
	// and the shop's ids are short too.
	canTrust := ref.resource != "" && (!ref.mayBeName || ref.number < shopify.FirstOrderNumber && v.newestOrder < firstLongID)
	mayBeHidden := v.hidesOld && (v.newestOrder == 0 || ref.number < v.newestOrder)
	switch {
	case ref.resource == "" && !ref.mayBeName:
		return identified{refusal: notAnID(v.kind)}
	case v.failure != "" && !canTrust:
		return identified{refusal: "the shop could not be asked which order that is: " + v.failure}
	case len(matches) == 1:
		return identified{resource: matches[0]}
	case len(matches) > 1:
		return identified{refusal: "it may mean " + strings.Join(matches, " or ") + "; give the one that you mean"}
	case v.failure != "":
		return identified{resource: ref.resource, unchecked: "the shop could not be read: " + v.failure, shopFailed: true}
	case canTrust && mayBeHidden:
		return identified{resource: ref.resource, unchecked: "the shop does not show it; if it is over 60 days old, grant the app read_all_orders"}
	case ref.mayBeName && v.hidesOld:
		return identified{refusal: "the shop shows no order with that name or id; if it is over 60 days old, give its id, or grant the app read_all_orders"}
	case ref.mayBeName:
		return identified{refusal: "the shop has no order with that name or id"}
	}
	return identified{refusal: fmt.Sprintf("the shop has no %s with that id", v.kind)}
}

func notAnID(kind shopify.Kind) string { return "it is not the id of a " + kind.Name() }

// identify asks a shop what each of some texts means.
func (r *Reconciler) identify(ctx context.Context, client shopify.Client, kind shopify.Kind, texts []string) ([]identified, error) {
	view := shopView{kind: kind, exists: map[string]bool{}, named: map[string][]string{}}
	refs := make([]reference, len(texts))
	for i, text := range texts {
		refs[i] = newReference(kind, text)
	}
	client.Priority = lane.Normal // A person is waiting.
	err := view.read(ctx, client, refs)
	switch failure, failed := errors.AsType[*shopify.ReadError](err); {
	case failed:
		view.failure = failure.Reason
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		view.failure = "it does not answer"
	case err != nil:
		return nil, err
	}
	all := make([]identified, len(refs))
	for i, ref := range refs {
		// The shop no longer shows a resource that has been deleted, but its follow-ups may still wait for it.
		if ref.resource != "" && !view.exists[ref.resource] {
			view.exists[ref.resource], err = inbox.HasHeardOf(r.DB.Read(ctx), client.Target, kind.Name(), ref.resource)
			if err != nil {
				return nil, fmt.Errorf("look for events of %s: %w", ref.resource, err)
			}
		}
		all[i] = view.identify(ref)
	}
	return all, nil
}

func (v *shopView) read(ctx context.Context, client shopify.Client, refs []reference) error {
	var reads []func(context.Context) error
	var resources, names []string
	for _, ref := range refs {
		if ref.resource != "" {
			resources = append(resources, ref.resource)
		}
		if ref.mayBeName {
			names = append(names, ref.text)
		}
	}
	for chunk := range slices.Chunk(resources, shopify.PageSize) {
		reads = append(reads, func(ctx context.Context) error {
			shown, err := client.Shown(ctx, chunk)
			for resource := range shown {
				v.exists[resource] = true
			}
			return err
		})
	}
	for chunk := range slices.Chunk(names, shopify.NamesPerSearch) {
		reads = append(reads, func(ctx context.Context) error {
			named, err := client.OrdersNamed(ctx, chunk)
			maps.Copy(v.named, named)
			return err
		})
	}
	if len(reads) > 0 && isHiddenWhenOld(v.kind) {
		reads = append(reads, func(ctx context.Context) error { return v.readWhatIsHidden(ctx, client) })
	}
	for _, read := range reads {
		within, cancel := context.WithTimeout(ctx, shopTimeout)
		err := read(within)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *shopView) readWhatIsHidden(ctx context.Context, client shopify.Client) error {
	seesAll, err := client.SeesAllOrders(ctx)
	v.hidesOld = !seesAll
	if err != nil || seesAll || v.kind != shopify.Order {
		return err
	}
	newest, err := client.NewestOrder(ctx)
	v.newestOrder = numberOf(newest)
	return err
}

// isHiddenWhenOld reports whether a kind belongs to an order, and so is hidden with it after 60 days.
func isHiddenWhenOld(kind shopify.Kind) bool {
	return slices.Contains([]shopify.Kind{shopify.Order, shopify.Refund, shopify.Fulfillment, shopify.FulfillmentOrder}, kind)
}
