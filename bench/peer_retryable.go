package main

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"
)

// retryableApp is go-retryablehttp where Waybill would stand, with its default waits and attempts.
type retryableApp struct {
	client  *retryablehttp.Client
	shopURL string
}

func newRetryableApp(shopURL string) retryableApp {
	client := retryablehttp.NewClient()
	client.Logger, client.CheckRetry = nil, retryThrottlesToo
	return retryableApp{client: client, shopURL: shopURL}
}

// retryThrottlesToo uses the library's hook for an API's own rules: Shopify throttles with status 200.
func retryThrottlesToo(ctx context.Context, reply *http.Response, err error) (bool, error) {
	if err != nil || reply.StatusCode != http.StatusOK {
		return retryablehttp.DefaultRetryPolicy(ctx, reply, err)
	}
	body, err := io.ReadAll(reply.Body)
	_ = reply.Body.Close()
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return err != nil || gjson.GetBytes(body, "errors.0.extensions.code").Str == "THROTTLED", err
}

func (a retryableApp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tell(w, a.send(r.Context(), r.Body) == nil)
}

func (a retryableApp) send(ctx context.Context, body io.Reader) error {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, a.shopURL+graphQLPath, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(shopTokenHeader, shopSecret)
	reply, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return refusalIn(reply)
}
