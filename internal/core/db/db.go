// Package db is durable storage on SQLite or PostgreSQL behind one small
// surface, so that other packages write their SQL once.
//
// Statements take $1-style parameters. Times are stored as microseconds since
// 1970, with 0 for the zero time, and are passed and scanned as time.Time.
package db

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"
)

// lockWait is how long Open waits for another process to let go of the
// database, which covers a restart and a short CLI command.
const lockWait = 5 * time.Second

var (
	// ErrLocked means that another Waybill process has the database open.
	ErrLocked = errors.New("another Waybill process is using this database")
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the database is closed")
)

// DB is an open database.
type DB struct {
	store    store
	location string
	name     string
	signals  *signals // nil unless it is shared
	recovery recovery
	// floodedAt is when a Batcher last had floodSize items or more to store at once, in microseconds since 1970.
	floodedAt atomic.Int64
}

// store is what differs between SQLite and PostgreSQL.
type store interface {
	reader() executor
	// transact connects tx to a new transaction, calls change, and commits unless that fails.
	transact(ctx context.Context, tx *Tx, lockWait time.Duration, change func() error) error
	// copyTo makes a SQLite file of one moment's contents.
	copyTo(ctx context.Context, path string) error
	close() error
}

// Open opens a postgres:// URL, or else a SQLite file, and migrates it. It keeps other processes out.
func Open(ctx context.Context, location string) (*DB, error) {
	d, err := openEvenIfMoved(ctx, location)
	if err != nil || isPostgres(location) {
		return d, err
	}
	if err := refuseIfMoved(d.Read(ctx), location); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func openEvenIfMoved(ctx context.Context, location string) (*DB, error) {
	open := openSQLite
	if isPostgres(location) {
		open = openPostgres
	}
	s, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	return &DB{store: s, location: location}, nil
}

func isPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Read returns a view of what has been committed.
func (d *DB) Read(ctx context.Context) Reader {
	return Reader{ctx: ctx, executor: d.store.reader()}
}

// Close waits for running transactions and releases the database.
func (d *DB) Close() error {
	d.recovery.loop.Stop()
	return d.store.close()
}
