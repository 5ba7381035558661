package health

import (
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/run"
)

const kindBooks = "books"

// books finds the scheduled checks of the books that have found a difference, or could not be made.
func (s *problemFinder) books() error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Books)) {
		settings := s.config.Books[name]
		if !settings.IsScheduled() {
			continue
		}
		latest, err := books.LatestRoutine(s.Reader, name, settings)
		if err != nil {
			return err
		}
		if latest == nil {
			continue
		}
		summary, err := books.Summary(latest)
		if err != nil {
			return err
		}
		switch {
		case latest.State == run.Failed:
			s.addSymptom(problem{
				alertKey: alertKey{kindBooks, settings.Shop, name + " failed"}, title: "The books " + name + " could not be checked",
				detail:  fmt.Sprintf("Run %d: %s. Mend that, then run `waybill books %s`.", latest.ID, latest.Reason, name),
				concern: Concern{Type: BooksFailed, Name: name, Reason: latest.Reason, RunID: latest.ID},
			})
		case summary.Wrong() > 0:
			s.add(problem{
				alertKey: alertKey{kindBooks, settings.Shop, name}, title: "The books " + name + " do not match " + settings.Shop,
				detail:  fmt.Sprintf("From %s to %s: %s. See `waybill runs show %d`.", summary.From, summary.To, books.Describe(summary.BooksCounts), latest.ID),
				concern: Concern{Type: BooksDiffer, Name: name, Reason: books.Describe(summary.BooksCounts), Count: summary.Wrong(), RunID: latest.ID},
			})
		}
	}
	return nil
}
