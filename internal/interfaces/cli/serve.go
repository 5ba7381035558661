package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/interfaces/server"
	"github.com/waybill/waybill/internal/lib/version"
)

// extraHeap is how many more bytes the server may allocate between two garbage collections. Go collects each time the heap has
// doubled, and the server's heap is so small that under load it would collect many times a second.
// A fixed amount is added because a higher GOGC would also multiply the large heap of a big sync.
const extraHeap = 10 << 20

func (a *app) serve() *cobra.Command {
	var verbose bool
	command := &cobra.Command{
		Use: "serve", Short: "Run the gateway, the routes and the dashboard", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runServe(cmd.Context(), a.logger(verbose)) },
	}
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "log every attempt")
	return command
}

func (a *app) logger(verbose bool) *slog.Logger {
	options := &slog.HandlerOptions{}
	if verbose {
		options.Level = slog.LevelDebug
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (a *app) runServe(ctx context.Context, log *slog.Logger) error {
	// The collector counts this block as part of the heap. It is never touched, so it takes no memory itself.
	defer runtime.KeepAlive(make([]byte, extraHeap))
	// SIGHUP would end the process at once, so it is caught before any work starts.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	listener, err := listenSecurely(ctx, cfg.Listen, cfg.TLS, log)
	if err != nil {
		return err
	}
	defer listener.Close()
	var webhooks net.Listener
	if cfg.WebhookListen != "" {
		webhooks, err = listenSecurely(ctx, cfg.WebhookListen, cfg.WebhookTLS, log)
		if err != nil {
			return err
		}
		defer webhooks.Close()
	}
	options := engine.Options{
		Log: log, Advertise: cfg.AdvertiseFor(listener.Addr()),
		Load: func() (*config.Config, error) { return config.Load(a.configPath) },
	}
	n, err := startNode(ctx, cfg, options, engine.Serving)
	if err != nil {
		return err
	}
	if webhooks != nil {
		n.serve(server.NewForWebhooks(n.engine), webhooks)
		log.Info("listening for webhooks", "address", webhooks.Addr().String())
	}
	n.serve(server.New(n.engine), listener)
	log.Info("listening", "address", listener.Addr().String(), "version", version.Current().Version)
	go reloadOnSignal(ctx, n.engine, hangUps)
	select {
	case <-ctx.Done():
	case err = <-n.failed:
	}
	log.Info("stopping; waiting for the attempts in flight")
	return errors.Join(err, n.stop())
}

// reloadOnSignal reloads the config at each signal, until ctx ends.
func reloadOnSignal(ctx context.Context, e *engine.Engine, signals <-chan os.Signal) {
	for {
		select {
		case <-signals:
			_, _ = e.Reload(ctx, "") // The engine logs the result, and nobody else is waiting for it.
		case <-ctx.Done():
			return
		}
	}
}
