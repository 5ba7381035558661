package cli

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"
)

// reportFiles is where a command saves the reports of a run. An empty path means that the report is not wanted.
type reportFiles struct{ results, refused string }

// addFlags adds the flags of a command whose run may have read a table.
func (f *reportFiles) addFlags(command *cobra.Command) {
	f.addResultsFlag(command)
	command.Flags().StringVar(&f.refused, "refused", "", "write the refused rows to this CSV `file`, with their reasons, to mend and send again")
}

func (f *reportFiles) addResultsFlag(command *cobra.Command) {
	command.Flags().StringVar(&f.results, "report", "", "write each row's result to this CSV `file`")
}

// check returns an error if a report could not be saved, or would overwrite an input or the other report.
func (f reportFiles) check(inputs ...string) error {
	if f.results != "" && filepath.Clean(f.results) == filepath.Clean(f.refused) {
		return usagef("--report and --refused both name %s; give each its own file", f.results)
	}
	if err := checkOutput(f.results, inputs...); err != nil {
		return err
	}
	return checkOutput(f.refused, inputs...)
}

func (f reportFiles) save(ctx context.Context, c *client, run string) (err error) {
	if f.results != "" {
		err = c.save(ctx, "/runs/"+run+"/report.csv", f.results)
	}
	if f.refused != "" {
		err = errors.Join(err, c.save(ctx, "/runs/"+run+"/refused.csv", f.refused))
	}
	return err
}
