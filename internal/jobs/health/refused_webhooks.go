package health

import (
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/lib/english"
)

// fewRefusals is how many webhooks may be refused unannounced, since anyone can post to a public address.
const fewRefusals = 9

// refusedWebhooks finds the sources whose webhooks were refused in this hour or the last. It is an alert only if most were.
func (s *problemFinder) refusedWebhooks() error {
	type source struct {
		name            string
		refused, stored int
	}
	since := s.now.Truncate(time.Hour).Add(-time.Hour)
	sources, err := db.All(s.Query(`
		SELECT target, SUM(CASE WHEN measure = $2 THEN count ELSE 0 END), SUM(CASE WHEN measure = $3 THEN count ELSE 0 END)
		FROM tallies WHERE hour >= $1 AND measure IN ($2, $3) GROUP BY target`, since, unverified, webhooks),
		func(s *source) []any { return []any{&s.name, &s.refused, &s.stored} })
	if err != nil {
		return fmt.Errorf("count the refused webhooks: %w", err)
	}
	for _, from := range sources {
		if from.refused == 0 {
			continue
		}
		s.add(problem{
			alertKey: alertKey{kindWebhooks, from.name, ""}, title: "The webhooks of " + from.name + " are being refused",
			detail: sprintf("%s refused since %s, and %d stored. Check the target's signing secrets and domain; the log says why each was refused.",
				english.Count(from.refused, "webhook"), since.UTC().Format("15:04 UTC"), from.stored),
			isMinor: from.refused <= max(from.stored, fewRefusals),
			concern: Concern{Type: RefusedWebhooks, Count: from.refused, Since: since},
		})
	}
	return nil
}
