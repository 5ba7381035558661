package users

import (
	"context"
	"hash/crc32"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	// freeGuesses is how many wrong credentials are answered at once. One more is allowed each minute.
	freeGuesses = 10
	guessDelay  = 2 * time.Second
	// nameQueues bounds the memory that made-up names can take. Names that share a queue only wait longer.
	nameQueues = 256
)

// Throttle slows the guessing of credentials. It never refuses, or anyone could keep the rightful holder out.
// It counts guesses from all addresses together, as behind a proxy there is only one.
type Throttle struct {
	allowance *rate.Limiter
	queues    [nameQueues]*semaphore.Weighted
}

// NewThrottle returns a throttle that has seen no guess.
func NewThrottle() *Throttle {
	t := &Throttle{allowance: rate.NewLimiter(rate.Every(time.Minute), freeGuesses)}
	for i := range t.queues {
		t.queues[i] = semaphore.NewWeighted(1)
	}
	return t
}

// CountWrong counts a wrong guess, and reports whether it was past the allowance.
func (t *Throttle) CountWrong() (isPastAllowance bool) { return !t.allowance.Allow() }

// Wait takes two seconds while the allowance is used up, and otherwise returns at once.
func (t *Throttle) Wait(ctx context.Context) error {
	if t.allowance.Tokens() < 1 && !loop.Sleep(ctx, guessDelay) {
		return ctx.Err()
	}
	return nil
}

// InTurn runs a check of one name's password, after Wait. The checks of a name go one
// at a time, so a guesser gains nothing from many connections.
func (t *Throttle) InTurn(ctx context.Context, name string, check func() error) error {
	queue := t.queues[crc32.ChecksumIEEE([]byte(keyOf(name)))%nameQueues]
	if err := queue.Acquire(ctx, 1); err != nil {
		return err
	}
	defer queue.Release(1)
	if err := t.Wait(ctx); err != nil {
		return err
	}
	return check()
}
