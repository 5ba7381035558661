package users

import (
	"context"
	"crypto/sha256"
	"hash/crc32"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	// addressQueues bounds the memory that many addresses can take. Addresses that share a queue share its allowance.
	addressQueues = 256
	// longestTurn is how long a token waits for its turn. It is then checked all the same, so that a
	// guesser who shares a proxy with the rightful holder cannot keep that holder out.
	longestTurn = 30 * time.Second
	// maxRemembered is how many right tokens, and how many wrong ones, are remembered with their addresses.
	maxRemembered = 10_000
)

// TokenThrottle slows an address that tries many different tokens, however many connections it uses. A token waits
// before it is checked, so a guesser learns nothing from silence. A token that the address has sent before never waits:
// a client with a good token is not held up by a guesser, and one with an old token is not taken for a guesser.
type TokenThrottle struct {
	queues [addressQueues]addressQueue
	// The two sets are separate so that wrong tokens cannot push right ones out.
	right, wrong digestSet
}

type addressQueue struct {
	turn      *semaphore.Weighted
	allowance *rate.Limiter
}

// NewTokenThrottle returns a throttle that has seen no token.
func NewTokenThrottle() *TokenThrottle {
	t := &TokenThrottle{}
	for i := range t.queues {
		t.queues[i] = addressQueue{semaphore.NewWeighted(1), rate.NewLimiter(rate.Every(time.Minute), freeGuesses)}
	}
	return t
}

// InTurn runs the check of a token from an address, at the pace that the address's wrong guesses allow.
func (t *TokenThrottle) InTurn(ctx context.Context, address, token string, check func() (isRight bool, err error)) error {
	digest := sha256.Sum256([]byte(address + " " + token))
	if t.right.has(digest) || t.wrong.has(digest) {
		_, err := check()
		return err
	}
	queue := &t.queues[crc32.ChecksumIEEE([]byte(address))%addressQueues]
	waiting, cancel := context.WithTimeout(ctx, longestTurn)
	defer cancel()
	hasTurn := queue.turn.Acquire(waiting, 1) == nil
	if hasTurn {
		defer queue.turn.Release(1)
	}
	// Another request may have brought the same token while this one waited.
	isNew := !t.right.has(digest) && !t.wrong.has(digest)
	if hasTurn && isNew && queue.allowance.Tokens() < 1 {
		loop.Sleep(ctx, guessDelay)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	isRight, err := check()
	switch {
	case err != nil || !isNew:
	case isRight:
		t.right.add(digest)
	default:
		t.wrong.add(digest)
		queue.allowance.Allow()
	}
	return err
}

// digestSet is a set that forgets everything when it is full. Its zero value is empty.
type digestSet struct {
	mu      sync.RWMutex
	digests map[[sha256.Size]byte]bool
}

func (s *digestSet) has(digest [sha256.Size]byte) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.digests[digest]
}

func (s *digestSet) add(digest [sha256.Size]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.digests == nil || len(s.digests) >= maxRemembered {
		s.digests = map[[sha256.Size]byte]bool{}
	}
	s.digests[digest] = true
}
