package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// stall is how long one measurement may take before it counts as stuck. The longest takes in 100,000 webhooks.
const stall = 15 * time.Minute

// measurement measures one contender once. All get the same seed in one round.
type measurement[C, R any] func(ctx context.Context, contender C, seed uint64) (R, error)

// entrant is a contender, which prints as its name.
type entrant interface {
	comparable
	fmt.Stringer
}

// inTurns measures one contender at a time. Each round starts with another, so
// that a machine which drifts favours none.
func inTurns[C entrant, R any](ctx context.Context, b *bench, contenders []C, measure measurement[C, R]) (map[C][]R, error) {
	contenders = matching(b, contenders)
	results := map[C][]R{}
	for round := range b.rounds {
		for i := range contenders {
			c := contenders[(i+round)%len(contenders)]
			log.Printf("%s, round %d: %s", b.work, round+1, c)
			result, err := measure.once(ctx, c, b.seed+uint64(round))
			if err != nil {
				return nil, err
			}
			results[c] = append(results[c], result)
		}
	}
	return results, nil
}

// sideBySide measures all at once. It suits works that mostly wait.
func sideBySide[C entrant, R any](ctx context.Context, b *bench, contenders []C, measure measurement[C, R]) (map[C][]R, error) {
	contenders = matching(b, contenders)
	results := map[C][]R{}
	for round := range b.rounds {
		log.Printf("%s, round %d: %d side by side", b.work, round+1, len(contenders))
		group, ctx := errgroup.WithContext(ctx)
		measured := make([]R, len(contenders))
		for i, c := range contenders {
			group.Go(func() (err error) {
				measured[i], err = measure.once(ctx, c, b.seed+uint64(round))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for i, c := range contenders {
			results[c] = append(results[c], measured[i])
		}
	}
	return results, nil
}

func (m measurement[C, R]) once(ctx context.Context, c C, seed uint64) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, stall)
	defer cancel()
	result, err := m(ctx, c, seed)
	if err != nil {
		err = fmt.Errorf("%v: %w", c, err)
	}
	return result, err
}

func matching[C entrant](b *bench, contenders []C) []C {
	return slices.DeleteFunc(slices.Clone(contenders), func(c C) bool { return !b.match.MatchString(c.String()) })
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
