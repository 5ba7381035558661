package db

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxBatch is the most items that share a transaction.
	maxBatch = 256
	// A batch of floodSize items means that work arrives far faster than single transactions could store it. That is taken to hold for floodLasts.
	floodSize  = 16
	floodLasts = time.Second
	// sharedLockWait is how long a batch of several groups waits for a lock before each group goes by itself.
	sharedLockWait = 250 * time.Millisecond
)

// Batcher stores the items of concurrent callers together: one transaction, one disk sync and one set of
// statements serve all that arrived before it could begin. An item that finds the batcher idle goes at once.
//
// An item that fails, or waits for a lock, is kept from holding up the others. If the database refuses a batch, or a lock that it needs is
// held, each group of items gets a queue of its own until that is empty. If a group's batch is refused, its items go singly.
type Batcher[T any] struct {
	db    *DB
	store func(*Tx, []T) error
	group func(T) string

	// mayOverlap lets a second transaction run during a flood.
	mayOverlap bool

	mu            sync.Mutex
	isOverlapping bool
	// queues holds the waiting items, by group or under sharedQueue. A queue has a goroutine for as long as it is listed.
	queues map[string][]*submitted[T]
}

// sharedQueue is the key of the queue that all groups normally use. No group has an empty name.
const sharedQueue = ""

type submitted[T any] struct {
	item  T
	guard *guard
	done  chan error
}

// NewBatcher returns a batcher that calls store inside a transaction. Store may be called again with some of
// the same items, so it must not build on what an earlier call left in them. Group names the lock that an item needs.
func NewBatcher[T any](d *DB, group func(T) string, store func(*Tx, []T) error) *Batcher[T] {
	return &Batcher[T]{db: d, store: store, group: group, queues: map[string][]*submitted[T]{}}
}

// NewUnorderedBatcher is NewBatcher for items that need no lock, and that may be stored in any order while their callers wait.
// On PostgreSQL a flood of them runs two transactions at a time, so that the server works on one while the other is on its way.
func NewUnorderedBatcher[T any](d *DB, group func(T) string, store func(*Tx, []T) error) *Batcher[T] {
	b := NewBatcher(d, group, store)
	_, b.mayOverlap = d.store.(*postgresStore)
	return b
}

// Store returns nil once the item's transaction is on disk. As with Write, ctx cannot interrupt one that has begun.
func (b *Batcher[T]) Store(ctx context.Context, item T) error {
	return b.StoreAll(ctx, []T{item})[0]
}

// StoreAll is Store for several items, each of which succeeds or fails by itself.
func (b *Batcher[T]) StoreAll(ctx context.Context, items []T) []error {
	if err := ctx.Err(); err != nil {
		return slices.Repeat([]error{err}, len(items))
	}
	all := make([]*submitted[T], len(items))
	b.mu.Lock()
	for i, item := range items {
		all[i] = &submitted[T]{item: item, guard: guardOf(ctx), done: make(chan error, 1)}
		queue := b.group(item)
		if _, isApart := b.queues[queue]; !isApart {
			queue = sharedQueue
		}
		b.enqueueLocked(queue, all[i])
	}
	if b.mayOverlap && !b.isOverlapping && len(b.queues[sharedQueue]) >= floodSize {
		b.isOverlapping = true
		go b.overlap(b.takeLocked(sharedQueue, maxBatch))
	}
	b.mu.Unlock()

	errs := make([]error, len(items))
	for i, s := range all {
		select {
		case errs[i] = <-s.done:
		case <-ctx.Done():
			b.withdraw(s, ctx.Err())
			errs[i] = <-s.done
		}
	}
	return errs
}

func (b *Batcher[T]) enqueueLocked(queue string, s *submitted[T]) {
	waiting, isRunning := b.queues[queue]
	b.queues[queue] = append(waiting, s)
	if !isRunning {
		go b.drain(queue)
	}
}

// withdraw ends an item with err, unless it is in a transaction or has ended.
func (b *Batcher[T]) withdraw(s *submitted[T], err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, queue := range []string{sharedQueue, b.group(s.item)} {
		if i := slices.Index(b.queues[queue], s); i >= 0 {
			b.queues[queue] = slices.Delete(b.queues[queue], i, i+1)
			s.done <- err
		}
	}
}

func (b *Batcher[T]) drain(queue string) {
	for batch := b.next(queue); batch != nil; batch = b.next(queue) {
		if queue == sharedQueue {
			b.storeSharedBatch(batch)
		} else {
			b.storeGroupBatch(batch)
		}
	}
}

// overlap stores one batch of the shared queue, beside that queue's own goroutine.
func (b *Batcher[T]) overlap(batch []*submitted[T]) {
	b.storeSharedBatch(batch)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isOverlapping = false
}

// storeSharedBatch stores a batch of the shared queue. If that is refused, each item goes to its own group's queue.
func (b *Batcher[T]) storeSharedBatch(batch []*submitted[T]) {
	batch, err := b.commitShared(batch)
	if !shouldSplit(err) {
		finish(batch, err)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range batch {
		b.enqueueLocked(b.group(s.item), s)
	}
}

// storeGroupBatch stores a batch of one group. If that is refused, its items go singly.
func (b *Batcher[T]) storeGroupBatch(batch []*submitted[T]) {
	err := b.commitGroup(batch)
	if !shouldSplit(err) || len(batch) == 1 {
		finish(batch, err)
		return
	}
	for alone := range slices.Chunk(batch, 1) {
		finish(alone, b.commitGroup(alone))
	}
}

// next takes a batch from a queue. If the queue is empty, it removes the queue and returns nil.
func (b *Batcher[T]) next(queue string) []*submitted[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queues[queue]) == 0 {
		delete(b.queues, queue)
		return nil
	}
	return b.takeLocked(queue, maxBatch)
}

// takeLocked removes up to limit items from the head of a queue.
func (b *Batcher[T]) takeLocked(queue string, limit int) []*submitted[T] {
	waiting := b.queues[queue]
	n := min(len(waiting), limit)
	if n > 0 { // Otherwise a queue that has been removed would be listed again, with no goroutine.
		b.queues[queue] = waiting[n:]
	}
	return waiting[:n:n]
}

// commitShared stores a batch of the shared queue. A transaction may have to wait before it can begin, above all for
// SQLite's one writer, so the items that arrive meanwhile join the batch. It returns the batch with those added.
func (b *Batcher[T]) commitShared(batch []*submitted[T]) ([]*submitted[T], error) {
	err := b.db.write(context.Background(), sharedLockWait, func(tx *Tx) error {
		b.mu.Lock()
		batch = append(batch, b.takeLocked(sharedQueue, maxBatch-len(batch))...)
		b.mu.Unlock()
		return b.storeIn(tx, batch)
	})
	return batch, err
}

// commitGroup stores items of one group, and waits for their lock for as long as a transaction may last.
func (b *Batcher[T]) commitGroup(batch []*submitted[T]) error {
	return b.db.write(context.Background(), 0, func(tx *Tx) error { return b.storeIn(tx, batch) })
}

func (b *Batcher[T]) storeIn(tx *Tx, batch []*submitted[T]) error {
	items := make([]T, len(batch))
	var guards []*guard
	for i, s := range batch {
		items[i] = s.item
		if s.guard != nil && !slices.Contains(guards, s.guard) {
			guards = append(guards, s.guard)
		}
	}
	if len(batch) >= floodSize {
		b.db.floodedAt.Store(time.Now().UnixMicro())
	}
	if err := b.store(tx, items); err != nil {
		return err
	}
	for _, g := range guards {
		if err := g.check(tx); err != nil {
			return err
		}
	}
	return nil
}

// IsFlooded reports whether any batcher has had a large batch in the last second.
func (d *DB) IsFlooded() bool { return time.Since(time.UnixMicro(d.floodedAt.Load())) < floodLasts }

// shouldSplit reports whether a batch was surely not stored, for a reason that may lie with only some of its items.
func shouldSplit(err error) bool {
	if err == nil || errors.Is(err, ErrUncertain) || errors.Is(err, ErrClosed) {
		return false
	}
	return !errors.Is(err, ErrUnavailable) || isDeadlock(err)
}

func finish[T any](batch []*submitted[T], err error) {
	for _, s := range batch {
		s.done <- err
	}
}
