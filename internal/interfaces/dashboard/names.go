package dashboard

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	// eventsReadForTitle is how many of a resource's newest events are opened to find its name.
	eventsReadForTitle = 3
	maxTitle           = 80
)

// titleMembers gives, for each kind of resource, the member of a webhook that holds the merchant's name for the
// resource.
var titleMembers = map[shopify.Kind]string{shopify.Order: "name", shopify.Product: "title"}

// titleOf returns the merchant's name for a resource, such as "Order #1042", if a stored webhook or a synced file has
// one. Otherwise it returns the resource's kind and id.
func (d *Dashboard) titleOf(ctx context.Context, at resourceRef) (string, error) {
	if at.Resource == "" {
		return "", nil
	}
	name, webhooksErr := d.nameFromWebhooks(ctx, at)
	if name != "" {
		return string(shopify.KindOfResource(at.Resource)) + " " + english.Shorten(maxTitle, name), nil
	}
	rows, err := d.Runner.RowsAbout(ctx, at.Target, at.Resource, 1)
	if len(rows) > 0 && rows[0].Name != "" {
		return english.Shorten(maxTitle, rows[0].Name), webhooksErr
	}
	// A REST source puts its own name before the order keys of its records.
	return nameOf(strings.TrimPrefix(at.Resource, at.Target+":")), errors.Join(webhooksErr, err)
}

func (d *Dashboard) nameFromWebhooks(ctx context.Context, at resourceRef) (string, error) {
	member := titleMembers[shopify.KindOfResource(at.Resource)]
	if member == "" {
		return "", nil
	}
	bodies, err := d.Inbox.NewestBodies(ctx, at.Target, at.Resource, eventsReadForTitle)
	for _, body := range bodies {
		if name := gjson.GetBytes(body, member).Str; name != "" {
			return name, nil
		}
	}
	return "", err
}

// titleOfWrite returns the name of the resource that a write is about. It is empty for a write that names none.
func (d *Dashboard) titleOfWrite(ctx context.Context, w *outbox.Write) (string, error) {
	at, err := d.resourceOfWrite(ctx, w)
	if err != nil {
		return "", err
	}
	return d.titleOf(ctx, at)
}

// titleOfWriteID is titleOfWrite for a write that retention may have removed, whose name is then empty.
func (d *Dashboard) titleOfWriteID(ctx context.Context, id int64) (string, error) {
	writes, err := outbox.LoadAll(d.DB.Read(ctx), []int64{id})
	if err != nil || writes[id] == nil {
		return "", err
	}
	return d.titleOfWrite(ctx, writes[id])
}

// titles holds the names of the resources on one page.
type titles map[resourceRef]string

// Of returns the name of a resource that titlesOf was given.
func (t titles) Of(target, resource string) string { return t[resourceRef{target, resource}] }

// titlesOf looks up the name of each row's resource, once for each resource.
func titlesOf[Row any](ctx context.Context, d *Dashboard, rows []Row, refOf func(*Row) resourceRef) (titles, error) {
	found := titles{}
	for i := range rows {
		at := refOf(&rows[i])
		if _, isKnown := found[at]; isKnown {
			continue
		}
		title, err := d.titleOf(ctx, at)
		if err != nil {
			return nil, err
		}
		found[at] = title
	}
	return found, nil
}

// namedWrite is a write with the name of the resource that it is about.
type namedWrite struct {
	outbox.Write
	Title string
}

func (d *Dashboard) nameWrites(ctx context.Context, writes []outbox.Write) ([]namedWrite, error) {
	named := make([]namedWrite, len(writes))
	for i, w := range writes {
		title, err := d.titleOfWrite(ctx, &w)
		if err != nil {
			return nil, err
		}
		named[i] = namedWrite{Write: w, Title: title}
	}
	return named, nil
}
