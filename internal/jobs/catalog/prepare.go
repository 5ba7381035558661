package catalog

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	defineKey = `mutation($namespace: String!, $key: String!) { metafieldDefinitionCreate(
		definition: {name: "Source ID", namespace: $namespace, key: $key, type: "id", ownerType: PRODUCT}) { createdDefinition { id } } }`
	findDefinition = `query($namespace: String!, $key: String!) {
		metafieldDefinitions(first: 1, ownerType: PRODUCT, namespace: $namespace, key: $key) { nodes { id } } }`
	createCollection = `mutation($handle: String!, $title: String!) { collectionCreate(input: {handle: $handle, title: $title}) { collection { id } } }`
	findCollection   = `query($handle: String!) { collectionByIdentifier(identifier: {handle: $handle}) { id } }`
)

// prepare is the stage that makes what the products will refer to: the key's definition, and new collections.
func (j *job) prepare(ctx context.Context) (run.Progress, error) {
	if err := j.Runner.CheckPlanCurrent(ctx, j.run, j.ShopReadAt); err != nil {
		return run.Progress{}, err
	}
	if key := j.keyMetafield(""); j.IDColumn != "" && !j.isKeyDefined() {
		name := shopify.Variables{"namespace": shopify.JSON(key.Namespace), "key": shopify.JSON(key.Key)}
		request := j.shop.Request(defineKey, name)
		request.OwnCheck = j.shop.OwnCheck(findDefinition, name, `.data.metafieldDefinitions.nodes[] | {createdDefinition: .}`, true)
		if _, err := j.ensure(ctx, "the definition of "+key.name(), request, findDefinition, name, "metafieldDefinitions.nodes.0.id"); err != nil {
			return run.Progress{}, err
		}
	}
	if j.Lookups.Collections == nil {
		j.Lookups.Collections = map[string]collection{}
	}
	for _, title := range j.Lookups.Missing {
		name := shopify.Variables{"handle": shopify.JSON(asHandle(title))}
		request := j.shop.Request(createCollection, shopify.Variables{"handle": name["handle"], "title": shopify.JSON(title)})
		request.OwnCheck = j.shop.OwnCheck(findCollection, name, `.data.collectionByIdentifier | select(.) | {collection: .}`, true)
		id, err := j.ensure(ctx, fmt.Sprintf("the collection %q", title), request, findCollection, name, "collectionByIdentifier.id")
		if err != nil {
			return run.Progress{}, err
		}
		j.Lookups.Collections[collectionKey(title)] = collection{ID: id, Title: title}
	}
	j.Enter(stageQueue)
	return run.Progress{}, nil
}

// ensure returns the id of the object that a query finds. If the query finds none, it creates the object first.
func (j *job) ensure(ctx context.Context, what string, create provider.Request, query string, name shopify.Variables, idPath string) (string, error) {
	data, err := j.shop.Query(ctx, query, name)
	if id := data.Get(idPath).Str; err != nil || id != "" {
		return id, err
	}
	// Resuming raises the revision, so a run that failed here tries under a new key.
	w, err := run.SendAndWait(ctx, j.Outbox, j.run.Submission(create, what, j.run.Revision))
	if err != nil {
		return "", err
	}
	if id, err := j.createdID(ctx, w.ID); err != nil || id != "" && w.State == outbox.Done {
		return id, err
	}
	return "", fmt.Errorf("could not make %s: write %d: %s", what, w.ID, w.Reason)
}

// createdID returns the id in a write's reply, if it has one.
func (j *job) createdID(ctx context.Context, write int64) (string, error) {
	reply, err := j.Outbox.Reply(ctx, write)
	if err != nil || reply == nil {
		return "", err
	}
	return gjson.GetBytes(reply.Body, "data.*.*.id").Str, nil
}
