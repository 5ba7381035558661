package shopify

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
)

// searchDebugHeader asks Shopify to warn of a search field that it does not know; see searchWarning.
const searchDebugHeader = "Shopify-Search-Query-Debug"

// Client makes Waybill's own reads of a shop, through its lane.
type Client struct {
	Targets  *target.Registry
	Target   string
	Version  string
	Priority lane.Priority
	// WaitsIfPaused and Tries are passed on to each read; target.Read describes them.
	WaitsIfPaused bool
	Tries         *target.Tries
}

// ReadError means that the shop refused a read, or failed it on every attempt.
// Any other error from a Client is Waybill's own, such as a shutdown.
type ReadError struct {
	Status int
	Reason string
}

func (e *ReadError) Error() string { return e.Reason }

// IsRefusal reports whether asking again would be of no use.
func (e *ReadError) IsRefusal() bool {
	return e.Status >= http.StatusBadRequest && e.Status < http.StatusInternalServerError && e.Status != http.StatusUnauthorized
}

func (c Client) read(ctx context.Context, request provider.Request) (gjson.Result, error) {
	outcome, err := c.exchange(ctx, request)
	return gjson.ParseBytes(outcome.Response.Body), err
}

func (c Client) exchange(ctx context.Context, request provider.Request) (provider.Outcome, error) {
	outcome, err := c.Targets.Read(ctx, target.Read{Target: c.Target, Request: request, Priority: c.Priority, WaitsIfPaused: c.WaitsIfPaused, Tries: c.Tries})
	switch {
	case errors.Is(err, usererr.ErrNoReply), errors.Is(err, usererr.ErrInvalid), errors.Is(err, usererr.ErrNotFound):
		return provider.Outcome{}, &ReadError{Reason: err.Error()}
	case err != nil:
		return provider.Outcome{}, err
	case outcome.Verdict != provider.Applied:
		return provider.Outcome{}, &ReadError{Status: outcome.Response.Status, Reason: outcome.Reason}
	}
	return outcome, nil
}

// Variables is a document's variables, by name.
type Variables map[string]json.RawMessage

// JSON encodes a value that is known to be encodable. The result is also a GraphQL or jq literal, if it is text.
func JSON(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// GraphQL returns the request for a document and its variables.
func GraphQL(version, document string, variables json.RawMessage) provider.Request {
	body := append(gjson.AppendJSONString([]byte(`{"query":`), document), `,"variables":`...)
	return provider.Request{Method: http.MethodPost, Path: Endpoint(version), Body: append(append(body, variables...), '}')}
}

// Request returns the request for a document.
func (c Client) Request(document string, v Variables) provider.Request {
	return GraphQL(c.Version, document, JSON(v))
}

// OwnCheck returns a check for one of Waybill's own mutations.
func (c Client) OwnCheck(query string, v Variables, found string, unique bool) *provider.OwnCheck {
	return &provider.OwnCheck{Body: c.Request(query, v).Body, Found: found, Unique: unique}
}

// Query runs a query and returns its data. Any error or search warning fails the whole query, as a partial
// answer could be mistaken for a complete one.
func (c Client) Query(ctx context.Context, document string, v Variables) (gjson.Result, error) {
	request := c.Request(document, v)
	if v["search"] != nil {
		request.Header = http.Header{searchDebugHeader: {"1"}}
	}
	reply, err := c.read(ctx, request)
	if warning := searchWarning(reply); warning != "" {
		return gjson.Result{}, &ReadError{Reason: warning}
	}
	return reply.Get("data"), err
}

// Each visits every node of a connection, from a cursor on. The document takes $after, and selects PageFields.
func (c Client) Each(ctx context.Context, document, connection, after string, v Variables, visit func(gjson.Result) error) error {
	query := func(page Variables) (gjson.Result, error) { return c.Query(ctx, document, page) }
	return eachNode(query, connection, after, v, visit)
}

// eachNode visits every node of a connection, from a cursor on. It calls query for each page's data, with $after added to v.
func eachNode(query func(Variables) (gjson.Result, error), connection, after string, v Variables, visit func(gjson.Result) error) error {
	for {
		page := Variables{"after": json.RawMessage("null")}
		maps.Copy(page, v)
		if after != "" {
			page["after"] = JSON(after)
		}
		data, err := query(page)
		if err != nil {
			return err
		}
		nodes, next, err := readPage(data.Get(connection), after)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if err := visit(node); err != nil {
				return err
			}
		}
		if next == "" {
			return nil
		}
		after = next
	}
}

// PageFields is what reading a page needs of a connection beside its nodes.
const PageFields = "pageInfo { hasNextPage endCursor }"

// readPage returns a connection's nodes and the next page's cursor, which is "" on the last page. It
// refuses an incomplete page, which could be mistaken for the end of the list.
func readPage(connection gjson.Result, after string) (nodes []gjson.Result, next string, err error) {
	more, next := connection.Get("pageInfo.hasNextPage"), connection.Get("pageInfo.endCursor").Str
	if !connection.Get("nodes").IsArray() || !more.IsBool() || more.Bool() && (next == "" || next == after) {
		return nil, "", &ReadError{Reason: "the shop's reply is not a page of the list"}
	}
	if !more.Bool() {
		next = ""
	}
	return connection.Get("nodes").Array(), next, nil
}

var searchText = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// AnyOf returns a search for the records whose field has one of some values.
func AnyOf(field string, values []string) json.RawMessage {
	terms := make([]string, len(values))
	for i, value := range values {
		terms[i] = field + `:"` + searchText.Replace(value) + `"`
	}
	return JSON(strings.Join(terms, " OR "))
}
