package health

import (
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

const conflictGrace = 30 * time.Minute

// feedProblems gives, by a feed's state, the end of its alert's title and the type of its concern.
var feedProblems = map[string]struct {
	title   string
	concern ConcernType
}{
	"held": {"is held", FeedHeld}, "failed": {"is failing", FeedFailed}, "silent": {"has gone silent", FeedSilent}, "stale": {"is stale", FeedStale},
}

// feeds finds the feeds that need a person. A feed has one key for all of its problems, so a spell in which its files
// are by turns empty, cut short and missing makes one alert.
func (s *problemFinder) feeds() error {
	for _, f := range s.feedStatuses {
		key := alertKey{kindFeed, f.Target, f.Name}
		known, isKnown := s.alerts[key]
		// A new file ends its source's fault, but the spell is over only if that file's run ends well.
		if f.State == string(run.Running) && isKnown && known.clearedAt.IsZero() {
			f.State, f.Problem = "failed", fmt.Sprintf("its source was at fault, and run %d of its new data has yet to end", f.Last.ID)
		}
		if f.Problem != "" && (isKnown || !s.isOut(f.From)) {
			concern := Concern{Type: feedProblems[f.State].concern, Name: f.Name, Reason: f.Problem}
			if f.Last != nil && f.Last.State == run.Held && concern.Type == FeedHeld {
				concern.RunID = f.Last.ID
			}
			s.addSymptom(problem{
				alertKey: key, title: "The feed " + f.Name + " " + feedProblems[f.State].title,
				detail: sprintf("The cause: %s. %s", f.Problem, f.Advice), concern: concern,
			})
		}
		// Conflicts are to be expected while a source is at fault, and for a while after it is mended.
		if f.StuckRows > 0 && f.Problem == "" {
			s.add(problem{
				alertKey: alertKey{kindFeed, f.Target, f.Name + " conflict"}, title: "The feed " + f.Name + " is stuck in conflict", gracePeriod: conflictGrace,
				detail:  sprintf("%s in conflict in every run for over an hour. See `waybill runs show %s`.", english.Count(f.StuckRows, "row"), fmt.Sprint(f.StuckRun)),
				concern: Concern{Type: StuckRows, Name: f.Name + " feed", Count: f.StuckRows, RunID: f.StuckRun},
			})
		}
	}
	return nil
}
