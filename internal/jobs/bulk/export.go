package bulk

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	exportTries = 3
	runQuery    = `mutation($query: String!) { bulkOperationRunQuery(query: $query) { bulkOperation { id } } }`
)

// Export runs a bulk query for one iteration of a run, and returns nil once use has
// had the whole result. It calls use again if a download breaks off. An iteration that
// is repeated finds the operation that it started before.
func (s *Service) Export(ctx context.Context, r *run.Run, query string, use func(io.Reader) error) (err error) {
	for try := range exportTries {
		err = s.export(ctx, r, query, fmt.Sprintf("%x", sha256.Sum256([]byte(r.Key(r.Revision, try, query))))[:24], use)
		if failure, failed := errors.AsType[*jobFailedError](err); !failed || failure.verdict == provider.Refused {
			break
		}
	}
	return err
}

func (s *Service) export(ctx context.Context, r *run.Run, query, token string, use func(io.Reader) error) error {
	shop, err := s.Shop(r.Target)
	if err != nil {
		return err
	}
	query, err = shopify.NameOperation(query, operationName(token))
	if err != nil {
		return err
	}
	request := startRequest(shop, runQuery, shopify.Variables{"query": shopify.JSON(query)}, token, r.CreatedAt)
	start, err := run.SendAndWait(ctx, s.Outbox, ownSubmission(r.Target, request, token, "start"))
	if err != nil {
		return err
	}
	op, err := s.awaitOperation(ctx, shop, start.ID, token, start.AcceptedAt)
	switch {
	case err != nil:
		return err
	case op.ErrorCode == "ACCESS_DENIED":
		return &jobFailedError{provider.Refused, fmt.Sprintf("bulk operation %s ended %s; give the app the scopes that the query needs", op.ID, op.outcome())}
	case op.Status != "COMPLETED":
		return &jobFailedError{provider.Unknown, fmt.Sprintf("bulk operation %s ended %s", op.ID, op.outcome())}
	case op.URL == "" && op.ObjectCount != "0":
		return &jobFailedError{provider.Unknown, fmt.Sprintf("bulk operation %s counted %s objects, and gave no file", op.ID, op.ObjectCount)}
	case op.URL == "":
		return use(strings.NewReader(""))
	}
	expected, _ := strconv.Atoi(op.ObjectCount)
	return s.download(ctx, op.URL, func(body io.Reader) error { return use(&countingReader{Reader: body, missing: expected}) })
}

// countingReader returns an error if a result ends before it has given the expected number of lines.
type countingReader struct {
	io.Reader
	missing int
	midLine bool
}

func (r *countingReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	for _, b := range into[:n] {
		if !r.midLine {
			r.missing--
		}
		r.midLine = b != '\n'
	}
	if errors.Is(err, io.EOF) && r.missing > 0 {
		err = &transferError{fmt.Errorf("it lacks %d of its objects", r.missing)}
	}
	return n, err
}

// EachObject visits the lines of a result, however long they are. A child has
// __parentId, and may be anywhere after its parent.
func EachObject(result io.Reader, visit func(gjson.Result) error) error {
	for lines := bufio.NewReader(result); ; {
		line, err := lines.ReadString('\n')
		switch {
		case errors.Is(err, io.EOF) && line == "":
			return nil
		case err != nil && !errors.Is(err, io.EOF):
			return err
		}
		if err := rest.CheckJSON([]byte(line)); err != nil {
			return &transferError{fmt.Errorf("a line of it cannot be read: %w", err)}
		}
		if err := visit(gjson.Parse(line)); err != nil {
			return err
		}
	}
}
