package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
)

const (
	maxLoginReply = 1 << 20
	// untilRefused is the life of a session for which the config states none. A shorter guess would leave
	// the target with a heap of open sessions, each of which may hold a licence.
	untilRefused = 10 * 365 * 24 * time.Hour
	bearerValue  = `"Bearer \($token)"`
)

// Login gets a session by posting JSON to the grant's URL. Body, Token and Value are jq.
type Login struct {
	Username, Password string
	Header             http.Header   // goes on the login call
	Body               string        // makes the call's body
	Token              string        // picks the session's token out of the reply
	Value              string        // makes the value of the grant's header; empty for a bearer token
	Lifetime           time.Duration // zero to keep a session until the target refuses it
}

// loginCall is a Login that is ready to send. The errors of its expressions are never shown, because jq
// quotes the values that it fails on, and may cut a secret to a part that blanking would miss.
type loginCall struct {
	body         []byte
	username     json.RawMessage
	token, value *jq.Expr
}

// prepare compiles the expressions, and makes the call's body. An error starts with the setting that is wrong.
func (l *Login) prepare() (call loginCall, err error) {
	body, err := compileSetting("body", l.Body, "$username", "$password")
	if err != nil {
		return call, err
	}
	call.token, err = compileSetting("token", l.Token, "$headers")
	if err != nil {
		return call, err
	}
	call.value, err = compileSetting("value", cmp.Or(l.Value, bearerValue), "$headers", "$username", "$token")
	if err != nil {
		return call, err
	}
	call.username = quote(l.Username)
	call.body, err = body.Only([]byte("null"), call.username, quote(l.Password))
	if err != nil {
		return call, errors.New("body: it must give one JSON value, as {user: $username, password: $password} does")
	}
	return call, nil
}

// compileSetting leaves the source out of its error, since a variable from the environment may have put a secret there.
func compileSetting(key, source string, variables ...string) (*jq.Expr, error) {
	expr, err := jq.Compile(source, variables...)
	if err != nil {
		return nil, fmt.Errorf("%s: write jq that uses no variable but %s: %w", key, strings.Join(variables, ", "), cmp.Or(errors.Unwrap(err), err))
	}
	return expr, nil
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return quoted
}

// request makes one login call. The session's Access is the whole value of its header.
func (l *Login) request(ctx context.Context, client *http.Client, address string) (tokenPair, error) {
	call, err := l.prepare()
	if err != nil {
		return tokenPair{}, fmt.Errorf("login.%w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(call.body))
	if err != nil {
		return tokenPair{}, fmt.Errorf("make the login call: %w", err)
	}
	request.Header = http.Header{"User-Agent": {"waybill"}, "Content-Type": {"application/json"}, "Accept": {"application/json"}}
	maps.Copy(request.Header, l.Header)

	grantedAt := time.Now()
	response, err := client.Do(request)
	if err != nil {
		return tokenPair{}, fmt.Errorf("log in: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return tokenPair{}, loginFailure(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxLoginReply))
	if err != nil {
		return tokenPair{}, fmt.Errorf("read the login's reply: %w", err)
	}
	session, err := call.readSession(response.Header, body)
	session.GrantedAt, session.ExpiresAt = grantedAt, grantedAt.Add(cmp.Or(l.Lifetime, untilRefused))
	return session, err
}

// loginFailure describes a reply outside 2xx. It quotes none of the body, which may echo a password too short to blank.
func loginFailure(response *http.Response) *grantError {
	switch status := response.StatusCode; status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity:
		return &grantError{reason: fmt.Sprintf("its login was refused (HTTP %d); check login.username, login.password and login.body", status), final: true}
	default:
		return &grantError{reason: fmt.Sprintf("could not log in: POST %s answered HTTP %d", response.Request.URL.Path, status), wait: askedWait(response.Header)}
	}
}

// readSession takes the session out of a login's 2xx reply.
func (c loginCall) readSession(header http.Header, body []byte) (tokenPair, error) {
	isJSON := json.Valid(body)
	if !isJSON {
		body = []byte("null")
	}
	headers := provider.HeadersAsJSON(header)
	found, _ := c.token.First(body, headers) // An expression that does not fit the reply has found no token.
	token := gjson.ParseBytes(found)
	switch {
	case token.Str != "" || token.Type == gjson.Number:
	case isJSON:
		// JSON-RPC refuses a password with status 200, and more tries could get the account locked.
		return tokenPair{}, &grantError{reason: "its login gave no token; check login.username and login.password, and that login.token fits the reply", final: true}
	default:
		return tokenPair{}, &grantError{reason: "could not log in: the reply is not JSON, and login.token finds nothing in its headers"}
	}

	made, _ := c.value.Only(body, headers, c.username, quote(token.String())) // A failure leaves the value empty.
	value := gjson.ParseBytes(made).Str
	words := strings.Fields(value)
	if len(words) == 0 || !httpguts.ValidHeaderFieldValue(value) {
		return tokenPair{}, &grantError{reason: "its login gave a token, but no header could be made of it; login.value must give one line of text", final: true}
	}
	return tokenPair{Access: value, parts: []string{token.String(), words[len(words)-1]}}, nil
}
