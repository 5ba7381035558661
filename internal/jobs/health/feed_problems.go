package health

import (
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/lib/english"
)

const conflictGrace = 30 * time.Minute

// feedTitles ends the title of a feed's alert, by the feed's state.
var feedTitles = map[string]string{"held": "is held", "failed": "is failing", "silent": "has gone silent", "stale": "is stale"}

// feeds finds the feeds that need a person. A feed has one key for all of its problems, so a spell in which its files
// are by turns empty, cut short and missing makes one alert.
func (s *problemFinder) feeds() error {
	for _, f := range s.feedStatuses {
		key := alertKey{kindFeed, f.Target, f.Name}
		_, isKnown := s.alerts[key]
		if f.Problem != "" && (isKnown || !s.isOut(f.From)) {
			s.addSymptom(problem{alertKey: key, title: "The feed " + f.Name + " " + feedTitles[f.State], detail: sprintf("The cause: %s. %s", f.Problem, f.Advice)})
		}
		// Conflicts are to be expected while a source is at fault, and for a while after it is mended.
		if f.StuckRows > 0 && f.Problem == "" {
			s.add(problem{
				alertKey: alertKey{kindFeed, f.Target, f.Name + " conflict"}, title: "The feed " + f.Name + " is stuck in conflict", gracePeriod: conflictGrace,
				detail: sprintf("%s in conflict in every run for over an hour. See `waybill runs show %s`.", english.Count(f.StuckRows, "row"), fmt.Sprint(f.StuckRun)),
			})
		}
	}
	return nil
}
