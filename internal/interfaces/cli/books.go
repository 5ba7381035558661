package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// These are how many differences the command prints, as a table and as JSON. The report has all of them.
const (
	shownDifferences  = 20
	listedDifferences = 1000
)

func (a *app) books() *cobra.Command {
	var options api.BooksOptions
	var exports exportFlags
	var report string
	command := &cobra.Command{
		Use: "books NAME", Short: "Check that an ERP has a shop's orders, payments and refunds", Args: cobra.ExactArgs(1),
		Long: "Check that an ERP has a shop's orders, payments and refunds.\n\n" +
			"NAME is that of a [books.NAME] section. Days are those of the shop's time zone. With no month and no dates,\n" +
			"it checks the last 35 days, or the section's days. It exits with 1 unless it sees every order, and all match.",
		Example: "  waybill books erp --month 2026-12 --report close.xlsx\n  waybill books erp --from 2026-12-01 --to 2026-12-15 --orders sales.csv",
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) (err error) {
			if err := checkBooksReport(report, exports.paths[:]...); err != nil {
				return err
			}
			options.Files, err = exports.upload(ctx, c)
			if err != nil {
				return err
			}
			started, err := call[api.Run](ctx, c, http.MethodPost, "/books/"+url.PathEscape(args[0]), options)
			if err != nil {
				return err
			}
			return a.followBooks(ctx, c, started, report)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Month, "month", "", "the `month` to check, such as 2026-12, or this, or last")
	flags.StringVar(&options.From, "from", "", "the first `day` to check, such as 2026-12-01")
	flags.StringVar(&options.To, "to", "", "the last `day` to check; today by default")
	flags.StringVar(&report, "report", "", "write the result to this .xlsx workbook, or the differences to this .csv `file`")
	exports.add(command)
	return command
}

// exportFlags names the files that take the place of listings, and says how to read them.
type exportFlags struct {
	paths             [len(api.BooksKinds)]string // in the order of api.BooksKinds
	pairs, sheets     []string
	encoding, decimal string
}

func (f *exportFlags) add(command *cobra.Command) {
	flags := command.Flags()
	for i, kind := range api.BooksKinds {
		flags.StringVar(&f.paths[i], kind, "", "read the ERP's "+kind+" from this exported `file`")
	}
	flags.StringArrayVar(&f.pairs, "map", nil, "name a heading of the files' own, as in 'Your ref=Order', or of one file, as in 'refunds:Credit=Amount'")
	flags.StringArrayVar(&f.sheets, "sheet", nil, "which sheet of a workbook to read, as in Sales, or for one file, as in refunds:Credits")
	flags.StringVar(&f.encoding, "encoding", "", "of files that are not Unicode, such as windows-1252")
	flags.StringVar(&f.decimal, "decimal", "", "point or comma, to settle numbers such as 1,234")
	offer(command, "decimal", "point", "comma")
}

// valuesFor returns those of a flag's values that are for every file or for one kind's, without their prefixes.
func valuesFor(kind string, values []string) (own []string) {
	for _, value := range values {
		prefix, rest, hasPrefix := strings.Cut(value, ":")
		if !hasPrefix || !slices.Contains(api.BooksKinds[:], prefix) {
			own = append(own, value)
		} else if prefix == kind {
			own = append(own, rest)
		}
	}
	return own
}

func (f *exportFlags) upload(ctx context.Context, c *client) (files map[string]api.BooksFile, err error) {
	files = map[string]api.BooksFile{}
	for i, kind := range api.BooksKinds {
		if f.paths[i] == "" {
			continue
		}
		file := api.BooksFile{Encoding: f.encoding, Decimal: f.decimal}
		for _, name := range valuesFor(kind, f.sheets) {
			file.Sheet = name
		}
		file.Map, err = parseHeadingMap(valuesFor(kind, f.pairs))
		if err != nil {
			return nil, err
		}
		file.FileID, err = c.upload(ctx, f.paths[i])
		if err != nil {
			return nil, err
		}
		files[kind] = file
	}
	if len(files) == 0 && len(f.pairs)+len(f.sheets)+len(f.encoding)+len(f.decimal) > 0 {
		return nil, usagef("--map, --sheet, --encoding and --decimal are for files; name one with --orders, --payments or --refunds")
	}
	return files, nil
}

func checkBooksReport(path string, inputs ...string) error {
	if extension := strings.ToLower(filepath.Ext(path)); path != "" && extension != ".xlsx" && extension != ".csv" {
		return usagef("--report %s: end the name with .xlsx or .csv", path)
	}
	return checkOutput(path, inputs...)
}

// booksResult is what the commands print of a check of the books.
type booksResult struct {
	api.Books
	RunID       string           `json:"run_id"`
	State       string           `json:"state"`
	Reason      string           `json:"reason,omitempty"`
	Differences []api.Difference `json:"differences"`
	HasMore     bool             `json:"more_differences,omitempty"`
}

// followBooks waits for a check and shows its result. It returns an error unless the check passed.
func (a *app) followBooks(ctx context.Context, c *client, r api.Run, report string) error {
	stopExplaining := c.explainWait(ctx, r.Target)
	r, err := c.awaitRun(ctx, r)
	stopExplaining()
	if err != nil {
		return err
	}
	if r.State != string(run.Done) {
		report = ""
	}
	return errors.Join(a.showBooks(ctx, c, r, report), errorOfBooks(r))
}

func (a *app) showBooks(ctx context.Context, c *client, r api.Run, report string) error {
	if report != "" {
		if err := checkBooksReport(report); err != nil {
			return err
		}
		if err := c.save(ctx, "/runs/"+r.ID+"/report"+strings.ToLower(filepath.Ext(report)), report); err != nil {
			return err
		}
	}
	limit := shownDifferences
	if a.json {
		limit = listedDifferences
	}
	page, err := listAll[api.Difference](ctx, c, "/runs/"+r.ID+"/differences", url.Values{}, paging{limit: limit})
	if err != nil {
		return err
	}
	result := booksResult{Books: *r.Books, RunID: r.ID, State: r.State, Reason: r.Reason, Differences: page.Items, HasMore: page.Next != nil}
	return a.print(result, func() {
		if r.State == string(run.Done) {
			result.print()
		}
		printOutcome(r)
	})
}

func (r booksResult) print() {
	fmt.Printf("Compared %s from %s to %s (%s).\n\n", strings.Join(r.Checked, ", "), r.From, r.To, r.Zone)
	if len(r.Differences) > 0 {
		t := newTable("ORDER", "KIND", "RESULT", "SHOP", "ERP", "CURRENCY", "DETAIL")
		for _, d := range r.Differences {
			t.row(d.Order, d.Kind, d.Result, d.Shop, d.ERP, d.Currency, strings.TrimSuffix(d.Detail+"; "+d.Cause, "; "))
		}
		t.Flush()
		if r.HasMore {
			fmt.Printf("There are more; `waybill runs show %s --report FILE.xlsx` saves them all.\n", r.RunID)
		}
		fmt.Println()
	}
	if len(r.Totals) > 0 {
		t := newTable("TOTAL", "SHOP", "ERP", "DIFFERENCE", "EXPLAINED", "CURRENCY")
		for _, total := range r.Totals {
			t.row(total.Kind, total.Shop, total.ERP, total.Difference, total.Explained, total.Currency)
		}
		t.Flush()
		fmt.Println()
	}
	for _, note := range r.Notes {
		fmt.Printf("Note: %s.\n", note)
	}
}

func summariseBooks(r api.Run) string {
	if r.State == string(run.Done) {
		return books.Describe(r.Books.BooksCounts)
	}
	return cmp.Or(r.Reason, r.Books.Stage, "not started")
}

func errorOfBooks(r api.Run) error {
	switch b := r.Books; {
	case r.State != string(run.Done):
		return fmt.Errorf("the books were not checked: %s", r.Reason)
	case b.Wrong() > 0:
		return fmt.Errorf("%s to look into", english.Count(b.Wrong(), "order"))
	case b.Incomplete:
		return errors.New(books.WhyIncomplete)
	case !b.Passed:
		return fmt.Errorf("%s still on the way; check again later", english.Count(b.Pending, "order"))
	}
	return nil
}
