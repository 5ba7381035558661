package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/lib/english"
)

func (a *app) reload() *cobra.Command {
	return &cobra.Command{
		Use: "reload", Short: "Have the running server take up its changed config", Args: cobra.NoArgs,
		Long: "Have the running server take up its changed config, as SIGHUP does. It refuses no request or webhook meanwhile.\n\n" +
			"A config with a mistake changes nothing, and the exit code is 2. Of several nodes, this reloads one.",
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runReload(cmd.Context()) },
	}
}

func (a *app) runReload(ctx context.Context) error {
	c, err := a.connectOr(ctx, func(cfg *config.Config) (*client, error) {
		return nil, fmt.Errorf("no server is running at %s, so there is nothing to reload; if you have changed listen, give the old address with --url", cfg.Listen)
	})
	if err != nil {
		return err
	}
	digest := c.configDigest
	c.configDigest = "" // The server is expected to have another version, so the notice of that would only confuse.
	reloaded, err := call[api.Reload](ctx, c, http.MethodPost, "/reload?digest="+digest, nil)
	if problem, isRefused := errors.AsType[*api.Problem](err); isRefused && problem.Status == http.StatusUnauthorized {
		problem.Detail = "the server does not know this token; if you have changed token, send the server SIGHUP, or use --url with the old one in WAYBILL_TOKEN"
	}
	if err != nil {
		return err
	}
	return a.print(reloaded, func() { printReload(reloaded) })
}

func printReload(r api.Reload) {
	if len(r.Changes) == 0 {
		fmt.Println("Reloaded the config; nothing has changed.")
	} else {
		fmt.Printf("Reloaded the config, with %s:\n", english.Count(len(r.Changes), "change"))
	}
	for _, change := range r.Changes {
		fmt.Println(" ", printable(config.Change(change).String()))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Unsent)) {
		fmt.Printf("%s had %s still to send. Put it back to send them, or give them up with `waybill writes cancel --target %[1]s --state queued`.\n",
			name, english.Count(r.Unsent[name], "write"))
	}
	for _, remark := range remarksOnConfig(r.Config, r.NeedsRestart, r.Nodes) {
		fmt.Println(printable(remark))
	}
}

// remarksOnConfig says what is left to do before the config of the node that answered is in force everywhere.
func remarksOnConfig(fingerprint string, needsRestart []string, nodes []api.Node) (remarks []string) {
	if len(needsRestart) > 0 {
		remarks = append(remarks, fmt.Sprintf("Only a restart takes up the change to %s.", strings.Join(needsRestart, ", ")))
	}
	for _, node := range nodes {
		if node.ConfigDiffers {
			remarks = append(remarks, fmt.Sprintf("%s has config %s, and this node has %s. Once it has the same files, run `waybill reload --url %[1]s`.",
				node.Advertise, node.Config, fingerprint))
		}
	}
	return remarks
}
