package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/cluster"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/interfaces/server"
	"github.com/waybill/waybill/internal/lib/memnet"
)

const dialTimeout = 2 * time.Second

// connected adapts a command's body to cobra, and gives it a client.
func (a *app) connected(role engine.Role, run func(ctx context.Context, c *client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withClient(cmd.Context(), role, func(c *client) error { return run(cmd.Context(), c, args) })
	}
}

// withClient connects, calls use, and closes the client.
func (a *app) withClient(ctx context.Context, role engine.Role, use func(*client) error) error {
	c, err := a.connect(ctx, role)
	if err != nil {
		return err
	}
	return errors.Join(use(c), c.close())
}

// connect returns a client for a running Waybill, or else for an engine in this process.
func (a *app) connect(ctx context.Context, role engine.Role) (*client, error) {
	return a.connectOr(ctx, func(cfg *config.Config) (*client, error) { return serveInMemory(ctx, cfg, role) })
}

// connectOr returns a client for a running Waybill, or what ifNone returns.
func (a *app) connectOr(ctx context.Context, ifNone func(*config.Config) (*client, error)) (*client, error) {
	if a.url != "" {
		token := os.Getenv("WAYBILL_TOKEN")
		if token == "" || !strings.HasPrefix(a.url, "http://") && !strings.HasPrefix(a.url, "https://") {
			return nil, usagef("--url takes a URL such as http://127.0.0.1:8470, and needs a token in WAYBILL_TOKEN")
		}
		return newClient(a.url, token, nil), nil
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	c, err := findServer(ctx, cfg)
	if err == nil && c == nil {
		c, err = ifNone(cfg)
	}
	if err == nil {
		c.configDigest = cfg.Digest
	}
	return c, err
}

// findServer returns a client for a running Waybill, or nil if there is none. It tries the config's own address first.
func findServer(ctx context.Context, cfg *config.Config) (*client, error) {
	host, port, _ := net.SplitHostPort(cfg.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	address := net.JoinHostPort(host, port)
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return findNode(ctx, cfg)
	}
	defer conn.Close()
	if cfg.TLS.Cert == "" {
		return newClient("http://"+address, cfg.Token, nil), nil
	}
	c := newClient("https://"+address, cfg.Token, nil)
	c.transport.TLSClientConfig, err = trustOnly(cfg.TLS.Cert)
	if err != nil {
		return nil, err
	}
	_ = tls.Client(conn, c.transport.TLSClientConfig).HandshakeContext(ctx) // without a handshake the server would log this connection as a failure
	return c, nil
}

// findNode returns a client for any node that shares the database, or nil if there is none.
func findNode(ctx context.Context, cfg *config.Config) (*client, error) {
	if db.CanShare(cfg.Database) {
		if address, err := cluster.Find(ctx, cfg.Database); err != nil || address != "" {
			return newClient(address, cfg.Token, nil), err
		}
	}
	return nil, nil
}

// serveInMemory runs the same handler as `waybill serve`, until the client is closed.
func serveInMemory(ctx context.Context, cfg *config.Config, role engine.Role) (*client, error) {
	const address = "waybill:80"
	var network memnet.Network
	n, err := startNode(ctx, cfg, engine.Options{}, role)
	if err != nil {
		return nil, err
	}
	n.serve(server.New(n.engine), network.Listen(address))
	c := newClient("http://"+address, cfg.Token, network.Dial)
	c.alone, c.close = true, n.stop
	return c, nil
}

// trustOnly accepts the server that holds the config's own certificate, which
// is seldom made out to the address that a command on the same machine dials.
func trustOnly(certFile string) (*tls.Config, error) {
	text, err := os.ReadFile(certFile)
	if err != nil {
		return nil, usageError{err}
	}
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection is stricter
		VerifyConnection: func(state tls.ConnectionState) error {
			for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
				if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
					return nil
				}
			}
			return fmt.Errorf("its certificate is not the one in %s", certFile)
		},
	}, nil
}
