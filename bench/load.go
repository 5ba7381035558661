package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// connection sends requests that are already bytes. It costs far less than an
// http.Client, which matters as the load shares its cores with what it measures.
type connection struct {
	net.Conn
	replies *bufio.Reader
}

func dial(ctx context.Context, address string) (*connection, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &connection{Conn: conn, replies: bufio.NewReader(conn)}, nil
}

// exchange returns how long the reply took, and fails unless it has that status.
func (c *connection) exchange(request []byte, status int) (time.Duration, error) {
	began := time.Now()
	if _, err := c.Write(request); err != nil {
		return 0, err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != status {
		body, _ := io.ReadAll(reply.Body)
		return 0, fmt.Errorf("got %s, not %d: %s", reply.Status, status, body)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return time.Since(began), err
}

// appendPost appends a JSON request. Headers are names and values in turn.
func appendPost(to []byte, path string, body []byte, headers ...string) []byte {
	to = append(append(to, "POST "...), path...)
	to = append(to, " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: "...)
	to = strconv.AppendInt(to, int64(len(body)), 10)
	for header := range slices.Chunk(headers, 2) {
		to = append(append(append(append(to, "\r\n"...), header[0]...), ": "...), header[1]...)
	}
	return append(append(to, "\r\n\r\n"...), body...)
}

// appendWrite appends a request for the gateway, or a peer in its place.
func appendWrite(to []byte, path, key string, body []byte, headers ...string) []byte {
	return appendPost(to, path, body, append(headers, "Authorization", "Bearer "+token, "Idempotency-Key", key)...)
}

// load is a closed loop: each connection sends its next request when its last is answered.
type load struct {
	connections int
	requests    int
	limit       time.Duration // ends it before all the requests are sent; 0 for none
	status      int
	request     func(to []byte, n int) []byte
}

// run returns when it began, and each request's time in milliseconds.
func (l load) run(ctx context.Context, address string) (began time.Time, _ sample, err error) {
	group, ctx := errgroup.WithContext(ctx)
	connections := make([]*connection, l.connections)
	for i := range connections {
		if connections[i], err = dial(ctx, address); err != nil {
			return began, nil, err
		}
	}
	var next atomic.Int64
	times := make(sample, l.requests)
	began = time.Now()
	for _, c := range connections {
		group.Go(func() error {
			var request []byte
			for l.limit == 0 || time.Since(began) < l.limit {
				n := int(next.Add(1)) - 1
				if n >= l.requests {
					break
				}
				request = l.request(request[:0], n)
				took, err := c.exchange(request, l.status)
				if err != nil {
					return err
				}
				times[n] = milliseconds(took)
			}
			return nil
		})
	}
	err = group.Wait()
	return began, times[:min(int(next.Load()), l.requests)], err
}
