package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
)

func (a *app) sync() *cobra.Command {
	return group("sync", "Make a shop's products or stock match a file", a.syncProducts(), a.syncStock())
}

// syncFlags is the flags that both syncs have.
type syncFlags struct {
	guards bool
	pairs  []string
	report reportFiles
}

func (f *syncFlags) add(command *cobra.Command, options *api.SyncOptions) {
	addTarget(command, &options.Target)
	flags := command.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.IntVar(&options.Limit, "limit", 0, "apply only the first `N` changes")
	flags.StringVar(&options.MaxChange, "max-change", "", "hold the run if more `rows` would change, as in 200 or 10%")
	flags.StringArrayVar(&f.pairs, "map", nil, "name a heading of the file's own, as in 'Item no=SKU'; repeat it for each")
	flags.StringVar(&options.Location, "location", "", "where the quantities are, if the file does not say")
	flags.StringVar(&options.Encoding, "encoding", "", "of a file that is not Unicode, such as windows-1252")
	flags.StringVar(&options.Decimal, "decimal", "", "point or comma, to settle numbers such as 1,234")
	flags.StringVar(&options.Sheet, "sheet", "", "which sheet of a workbook to read")
	f.addGuards(command, &options.Guards)
	offer(command, "decimal", "point", "comma")
	f.report.addFlags(command)
}

func addTarget(command *cobra.Command, target *string) {
	command.Flags().StringVar(target, "target", "", "the shop's `name` in the config")
	_ = command.MarkFlagRequired("target") // fails only for an unknown flag
}

// complete uploads the file, and fills in what the options take from it and from the flags.
func (f *syncFlags) complete(ctx context.Context, c *client, path string, options *api.SyncOptions) (err error) {
	if f.guards {
		options.Guards = options.WithDefaults()
	}
	options.Map, err = parseHeadingMap(f.pairs)
	if err != nil {
		return err
	}
	if err := f.report.check(path); err != nil {
		return err
	}
	options.FileID, err = c.upload(ctx, path)
	return err
}

// parseHeadingMap reads the values of --map.
func parseHeadingMap(pairs []string) (map[string]string, error) {
	columns := map[string]string{}
	for _, pair := range pairs {
		// The last = divides, since a heading of the file's own may have one.
		at := strings.LastIndex(pair, "=")
		if at < 1 {
			return nil, usagef("--map %s: write the file's heading, =, and the column that it stands for, as in 'Item no=SKU'", pair)
		}
		columns[strings.TrimSpace(pair[:at])] = strings.TrimSpace(pair[at+1:])
	}
	return columns, nil
}
