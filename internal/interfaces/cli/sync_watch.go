package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// syncResult is what --json prints of a run of rows.
type syncResult struct {
	api.Counts
	RunID    string     `json:"run_id"`
	FileName string     `json:"file_name,omitempty"`
	Undoes   string     `json:"undoes,omitempty"`
	State    string     `json:"state"`
	Reason   string     `json:"reason,omitempty"`
	DryRun   bool       `json:"dry_run,omitempty"`
	Notes    []string   `json:"notes,omitempty"`
	Guards   []api.Trip `json:"guards,omitempty"`
}

// runRows starts a sync or bulk run, and follows it to its end.
func (a *app) runRows(ctx context.Context, c *client, path string, input any, files reportFiles) error {
	r, err := call[api.Run](ctx, c, http.MethodPost, path, input)
	if err != nil {
		return err
	}
	return a.followRows(ctx, c, r, files)
}

// followRows waits for a run of rows, asks for any consent that it needs, and shows what came of it.
func (a *app) followRows(ctx context.Context, c *client, r api.Run, files reportFiles) error {
	r, err := c.watch(ctx, r)
	if err == nil && r.State == string(run.Held) && !a.json && isTerminal(os.Stdin) {
		r, err = c.askConsent(ctx, r)
	}
	if err != nil {
		return err
	}
	err = files.save(ctx, c, r.ID)
	result := syncResult{
		Counts: r.Sync.Counts, RunID: r.ID, FileName: r.FileName, Undoes: r.Undoes,
		State: r.State, Reason: r.Reason, DryRun: r.Sync.DryRun, Notes: r.Sync.Notes, Guards: r.Sync.Guards,
	}
	var listErr error
	printErr := a.print(result, func() { listErr = c.printRows(ctx, r) })
	return errors.Join(err, printErr, listErr, errorOfRows(r))
}

func (c *client) askConsent(ctx context.Context, r api.Run) (api.Run, error) {
	if err := c.printRows(ctx, r); err != nil {
		return r, err
	}
	if !consents(ctx) {
		return r, errorOfRows(r)
	}
	resumed, err := c.resume(ctx, r.ID)
	if err != nil {
		return r, err
	}
	return c.watch(ctx, resumed)
}

// consents asks whether to apply the plan that has just been shown.
func consents(ctx context.Context) bool {
	answer, _ := newPrompter().line(ctx, "Apply this plan? [y/N]") // a failure to read counts as no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(answer))
}

// watch waits for a run to stop, and returns the run. On a terminal it shows progress meanwhile.
func (c *client) watch(ctx context.Context, r api.Run) (api.Run, error) {
	defer c.explainWait(ctx, r.Target)()
	wait, show := "60", func(*api.Sync) {}
	if isTerminal(os.Stderr) {
		p := &progress{}
		defer p.clear()
		wait, show = "1", p.show
	}
	for r.State == string(run.Running) {
		show(r.Sync)
		next, err := call[api.Run](ctx, c, http.MethodGet, "/runs/"+r.ID+"?wait="+wait, nil)
		if err != nil {
			return r, fmt.Errorf("%w; run %s is not finished: it goes on with the next sync or `waybill runs resume %[2]s`, unless `waybill runs cancel %[2]s` ends it", err, r.ID)
		}
		r = next
	}
	return r, nil
}

// progress is a spinner until the plan is being applied, and then a bar with the time left.
type progress struct {
	bar   *progressbar.ProgressBar
	total int
}

func (p *progress) show(s *api.Sync) {
	total := -1
	if s.Sent > 0 {
		total = s.Planned
	}
	if p.bar == nil || total != p.total {
		p.clear()
		options := []progressbar.Option{
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(30), progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0),
		}
		if total > 0 {
			options = append(options, progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true))
		}
		p.total, p.bar = total, progressbar.NewOptions(total, options...)
	}
	p.bar.Describe(cmp.Or(s.Stage, "reading the file"))
	_ = p.bar.Set(s.Sent) // only the terminal can fail
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func errorOfRows(r api.Run) error {
	switch s := r.Sync; {
	case r.State == string(run.Held):
		return fmt.Errorf("nothing was changed; `waybill runs resume %s` applies the plan, and `waybill runs cancel %[1]s` drops it", r.ID)
	case r.State == string(run.Failed):
		return fmt.Errorf("run %s failed: %s; `waybill runs resume %[1]s` goes on from there", r.ID, r.Reason)
	case r.State == string(run.Cancelled):
		return fmt.Errorf("run %s was %s", r.ID, r.Reason)
	case s.NeedingAttention() > 0:
		return fmt.Errorf("%s to look into", english.Count(s.NeedingAttention(), "row"))
	}
	return nil
}
