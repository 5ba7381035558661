package health

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/run"
)

const kindBooks = "books"

// books finds the scheduled checks of the books that have found a difference, or could not be made.
func (s *problemFinder) books() error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Books)) {
		if settings := s.config.Books[name]; settings.IsScheduled() {
			if err := errors.Join(s.uncheckedBooks(name, settings), s.differingBooks(name, settings)); err != nil {
				return err
			}
		}
	}
	return nil
}

// uncheckedBooks finds that the latest check failed, or could not see all of its period.
func (s *problemFinder) uncheckedBooks(name string, settings *config.Books) error {
	latest, err := books.LatestRoutine(s.Reader, name, settings)
	if err != nil || latest == nil {
		return err
	}
	summary, err := books.Summary(latest)
	if err != nil || latest.State == run.Done && !summary.Incomplete {
		return err
	}
	reason := latest.Reason
	if latest.State == run.Done {
		reason = books.WhyIncomplete
	}
	s.addSymptom(problem{
		alertKey: alertKey{kindBooks, settings.Shop, name + " failed"}, title: "The books " + name + " could not be checked",
		detail:  fmt.Sprintf("Run %d: %s. Mend that, then run `waybill books %s`.", latest.ID, reason, name),
		concern: Concern{Type: BooksFailed, Name: name, Reason: reason, RunID: latest.ID},
	})
	return nil
}

// differingBooks finds the differences of the latest check that has a result. A later one that failed does not resolve them.
func (s *problemFinder) differingBooks(name string, settings *config.Books) error {
	latest, err := books.LatestRoutineResult(s.Reader, name, settings)
	if err != nil || latest == nil {
		return err
	}
	summary, err := books.Summary(latest)
	if err != nil || summary.Wrong() == 0 {
		return err
	}
	counts := books.Describe(summary.BooksCounts)
	s.add(problem{
		alertKey: alertKey{kindBooks, settings.Shop, name}, title: "The books " + name + " do not match " + settings.Shop,
		detail:  fmt.Sprintf("From %s to %s: %s. See `waybill runs show %d`.", summary.From, summary.To, counts, latest.ID),
		concern: Concern{Type: BooksDiffer, Name: name, Reason: counts, Count: summary.Wrong(), RunID: latest.ID},
	})
	return nil
}
