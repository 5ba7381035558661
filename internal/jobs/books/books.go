// Package books checks that an ERP has a shop's orders, payments and refunds for a period, to the last unit of money.
//
// It reads both ends afresh. What Waybill sent only explains a difference, so the check finds a wrong mapping, and
// works on an integration that is not Waybill's. match.go has the rule, and stages.go the run that applies it.
package books

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
)

// RunKind is the kind of a check's runs. Their name is that of their section of the config.
const RunKind = "books"

// Service starts and carries out checks. It reads the config at each use, and keeps nothing of it.
type Service struct {
	bulk.Parts
	bulk      *bulk.Service
	config    func() *config.Config
	inbox     *inbox.Inbox
	scheduler loop.Loop
}

// New returns a service whose schedules do nothing until Start. An error is a fault in the config.
func New(exports *bulk.Service, in *inbox.Inbox, current func() *config.Config) (*Service, error) {
	s := &Service{Parts: exports.Parts, bulk: exports, config: current, inbox: in}
	s.Runner.Handle(RunKind, s.advance)
	return s, Check(current())
}

// Check compiles the listings of a config's books, and changes nothing.
func Check(cfg *config.Config) (err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Books)) {
		for _, k := range kinds {
			if settings := cfg.Books[name].Listings()[string(k)]; settings != nil {
				_, failure := compileListing(settings, cfg.Books[name].Definitions)
				err = errors.Join(err, inListing(name, k, failure))
			}
		}
	}
	return err
}

// inListing adds a listing's config key to an error.
func inListing(name string, k kind, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("books.%s.%s: %w", name, k, err)
}

// input is what a run was asked to do.
type input struct {
	api.BooksOptions
	IsScheduled bool `json:"scheduled,omitempty"`
}

// kindsOf returns the kinds of record that a check has a listing or a file of.
func kindsOf(settings *config.Books, options api.BooksOptions) []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		_, hasFile := options.Files[string(k)]
		return !hasFile && settings.Listings()[string(k)] == nil
	})
}

func (s *Service) section(name string) (*config.Books, error) {
	all := s.config().Books
	if len(all) == 0 {
		return nil, usererr.New(usererr.ErrNotFound, "the config has no books; add a [books.NAME] section, as docs/reference/books.md shows")
	}
	if all[name] == nil {
		return nil, usererr.New(usererr.ErrNotFound, "there is no [books.%s] section; the config has %s", name, config.Names(all))
	}
	return all[name], nil
}

// Sections lists the config's books by name.
func (s *Service) Sections() []api.BooksSection {
	all, sections := s.config().Books, []api.BooksSection{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b := all[name]
		sections = append(sections, api.BooksSection{
			Name: name, Shop: b.Shop, Target: b.Target, Listings: namesOf(kindsOf(b, api.BooksOptions{})), Schedule: b.Describe(),
		})
	}
	return sections
}

// Request queues a check, and returns its run's id. It reads each file through first, so that a fault in one is
// refused at once.
func (s *Service) Request(ctx context.Context, name, origin string, options api.BooksOptions) (int64, error) {
	settings, err := s.section(name)
	if err != nil {
		return 0, err
	}
	// The run asks the shop for its time zone. Until then, a day counts as begun if it has begun anywhere.
	provisional, err := periodOf(options, settings.Days, time.Now().In(time.FixedZone("UTC+14", 14*60*60)))
	if err != nil {
		return 0, usererr.New(usererr.ErrInvalid, "%v", err)
	}
	for key, file := range options.Files {
		if !slices.Contains(kinds, kind(key)) {
			return 0, usererr.New(usererr.ErrInvalid, "a file holds orders, payments or refunds, and not %q", key)
		}
		if err := s.readFile(ctx, file, provisional, func(string, record) error { return nil }); err != nil {
			return 0, err
		}
	}
	if len(kindsOf(settings, options)) == 0 {
		return 0, usererr.New(usererr.ErrInvalid, "[books.%s] has no listings; give an export with --orders, --payments or --refunds", name)
	}
	return s.Runner.Queue(ctx, run.Run{Target: settings.Shop, Kind: RunKind, Name: name, Origin: origin}, input{BooksOptions: options})
}
