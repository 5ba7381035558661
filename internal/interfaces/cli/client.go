package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/target"
)

var errInterrupted = errors.New("interrupted")

// client is the only way that a command reaches Waybill, so that it shares a
// running server's lanes and budget.
type client struct {
	base      string
	token     string
	transport *http.Transport
	// configDigest is empty under --url.
	configDigest string
	configNotice sync.Once
	// differsNotice, if set, replaces what is said of a server that has another config.
	differsNotice string
	// alone means that no server is running, so work stops when the command ends.
	alone bool
	close func() error
}

func newClient(base, token string, dial target.Dialer) *client {
	// Without reused connections, net/http never resends a request by itself.
	transport := &http.Transport{DialContext: dial, DisableKeepAlives: true}
	return &client{base: strings.TrimRight(base, "/"), token: token, transport: transport, close: func() error { return nil }}
}

// reply is a response with its body read.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// do sends one request. It returns Waybill's own errors as *api.Problem, beside the reply.
func (c *client) do(ctx context.Context, method, path string, header http.Header, body []byte) (reply, error) {
	response, err := c.stream(ctx, method, path, header, bytes.NewReader(body))
	if response == nil {
		return reply{}, err
	}
	r, readErr := readReply(response)
	return r, cmp.Or(err, readErr)
}

// stream is do for a body of any size, either way. The caller closes the
// response's body. With an error there is nothing to close, though a problem
// comes beside its response.
func (c *client) stream(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return nil, usageError{err}
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if c.configDigest != "" {
		request.Header.Set(api.HeaderConfig, c.configDigest)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil && ctx.Err() != nil {
		return nil, errInterrupted
	} else if err != nil {
		return nil, fmt.Errorf("no reply from Waybill at %s: %w", c.base, err)
	}
	if response.Header.Get(api.HeaderConfig) == api.ConfigDiffers {
		c.configNotice.Do(func() {
			fmt.Fprintln(os.Stderr, cmp.Or(c.differsNotice, "The running server has another version of the config; run `waybill reload` to apply your changes."))
		})
	}
	if response.Header.Get("Content-Type") != api.ProblemType {
		return response, nil
	}
	r, err := readReply(response)
	response.Body = io.NopCloser(bytes.NewReader(r.body))
	err = cmp.Or(err, r.problem())
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		problem.Detail = "the Waybill at " + c.base + " does not know this token; check WAYBILL_TOKEN, and that the server has this config"
	}
	return response, err
}

func readReply(response *http.Response) (r reply, err error) {
	defer response.Body.Close()
	r = reply{status: response.StatusCode, header: response.Header}
	r.body, err = io.ReadAll(response.Body)
	if err != nil {
		return r, fmt.Errorf("the reply from Waybill was cut short: %w", err)
	}
	return r, nil
}

func (r reply) problem() error {
	var problem struct {
		api.Problem
		Errors []struct{ Message, Location string } // from the API's validation
	}
	isProblem := json.Unmarshal(r.body, &problem) == nil
	// A target may answer in the same format.
	isRelayed := r.header.Get(api.HeaderVerdict) != "" || r.header.Get(api.HeaderID) != "" && problem.WriteID == ""
	if !isProblem || isRelayed {
		return nil
	}
	for _, e := range problem.Errors {
		problem.Detail += "; " + e.Location + ": " + e.Message
	}
	return &problem.Problem
}

// call uses an API route. A nil input sends no body.
func call[Out any](ctx context.Context, c *client, method, path string, input any) (out Out, err error) {
	var body []byte
	if input != nil {
		body, err = json.Marshal(input)
		if err != nil {
			return out, err
		}
	}
	r, err := c.do(ctx, method, api.Prefix+path, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return out, err
	}
	if r.status >= http.StatusMultipleChoices || json.Unmarshal(r.body, &out) != nil {
		return out, fmt.Errorf("%s answered HTTP %d, and not as Waybill does; is another program on that port?", c.base, r.status)
	}
	return out, nil
}
