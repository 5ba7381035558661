package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"
)

// roleVariable makes this program one of the contenders, so that each has a process of its own.
const roleVariable = "WAYBILL_BENCH_ROLE"

const (
	roleBare      = "bare"
	roleRiver     = "river"
	roleRetryable = "retryable"
	roleProfiled  = "profiled"
)

func startRole(ctx context.Context, role string, args ...string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, self, args...)
	command.Env = append(os.Environ(), roleVariable+"="+role)
	return start(command)
}

// playRole returns an exit code.
func playRole(role string) int {
	var err error
	switch args := os.Args[1:]; role {
	case roleProfiled:
		return runProfiled(args[0], args[1:])
	case roleBare:
		err = serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	case roleRiver:
		err = serveRiver(engine(args[0]), args[1], args[2])
	case roleRetryable:
		err = serve(newRetryableApp(args[0]))
	default:
		err = fmt.Errorf("there is no role %q; unset %s", role, roleVariable)
	}
	log.Print(err)
	return 1
}

// serve goes on until a signal ends the process.
func serve(handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	log.Printf("msg=listening address=%s", listener.Addr())
	return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)
}
