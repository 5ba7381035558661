package db

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// Tx is a transaction. It is valid only inside the function that it was given to.
type Tx struct {
	Reader
	// locks holds the names that the transaction has locked. It is nil on SQLite, which needs no locks.
	locks     map[string]bool
	committed []func()
	signals   *signals
}

// Write runs change in a transaction, and returns nil once that is on disk.
//
// Once change has begun, ctx no longer interrupts it, so a caller that leaves cannot make the outcome
// uncertain. Change must not use the network or call Write. For work that may come in a flood, use a Batcher.
func (d *DB) Write(ctx context.Context, change func(*Tx) error) error {
	return d.write(ctx, 0, func(tx *Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		if g := guardOf(ctx); g != nil {
			return g.check(tx)
		}
		return nil
	})
}

// write runs change in a transaction. Each wait for a lock is limited to lockWait, or if that is 0 to the time that a transaction may last.
func (d *DB) write(ctx context.Context, lockWait time.Duration, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tx := &Tx{signals: d.signals}
	err := d.store.transact(ctx, tx, lockWait, func() error { return change(tx) })
	if errors.Is(err, ErrUncertain) {
		d.recovery.begin()
	}
	if err != nil {
		return err
	}
	for _, notify := range tx.committed {
		notify()
	}
	return nil
}

// Exec runs a statement that returns no rows. On PostgreSQL it may not run until the transaction's next query
// or its commit, which then returns its error. So a statement whose purpose is to wait for a lock must be a query.
func (tx *Tx) Exec(text string, args ...any) error {
	return tx.ExecEach(text, Rows{args})
}

// Lock makes transactions that lock the same name run one after another, as all do on SQLite anyway.
// It takes the names in sorted order, so transactions that take all their locks in one call cannot deadlock.
func (tx *Tx) Lock(names ...string) error {
	if tx.locks == nil {
		return nil
	}
	var missing []string
	for _, name := range names {
		if !tx.locks[name] {
			tx.locks[name] = true
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	_, err := Column[any](tx.QueryEach(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, Values(missing)))
	return err
}

// OnCommit arranges for notify to run once the transaction is on disk, and never if it is rolled back.
func (tx *Tx) OnCommit(notify func()) {
	tx.committed = append(tx.committed, notify)
}

// Try runs a part of the transaction that may fail by itself. If it does, Try undoes that part alone and returns
// its error as partErr, and the transaction can go on. If err is not nil, the database is unavailable and the
// transaction must end. Try is for recovery, where a transaction cannot be split; it is too slow for everyday work.
func (tx *Tx) Try(part func() error) (partErr, err error) {
	if statements, isPipelined := tx.executor.to.(*pipeline); isPipelined {
		// The part bypasses the pipeline, so that its errors cannot be mixed up with those of the rest.
		if err := statements.flush(tx.ctx); err != nil {
			return nil, classify(err)
		}
		tx.executor.to = statements.conn
		defer func() { tx.executor.to = statements }()
	}
	if err := tx.Exec("SAVEPOINT part"); err != nil {
		return nil, err
	}
	notifications, locks := len(tx.committed), maps.Clone(tx.locks)
	switch err := part(); {
	case err == nil:
		return nil, tx.Exec("RELEASE part")
	case errors.Is(err, ErrUnavailable):
		return nil, err
	default:
		tx.committed, tx.locks = tx.committed[:notifications], locks
		return err, tx.Exec("ROLLBACK TO part; RELEASE part")
	}
}

// guard is a condition that a transaction must meet in order to commit.
type guard struct{ check func(*Tx) error }

type guardKey struct{}

// Guarded returns a context whose transactions commit only if check then passes.
// The check is the last thing that each does, so each has its other locks by then.
func Guarded(ctx context.Context, check func(*Tx) error) context.Context {
	return context.WithValue(ctx, guardKey{}, &guard{check})
}

func guardOf(ctx context.Context) *guard {
	g, _ := ctx.Value(guardKey{}).(*guard)
	return g
}
