package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

const (
	// With synchronous=NORMAL a power cut could lose a key that was already sent.
	// Without secure_delete an erased body would linger in the file's free pages.
	// Without temp_store a savepoint would make a file.
	sqliteOptions = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)&_pragma=secure_delete(ON)&_pragma=temp_store(MEMORY)"
	// The writer keeps 4 MB of pages, for which the driver allocates twice that. It copies its log back only at 16 MB, so that a busy page is copied less often.
	writerOptions = "PRAGMA cache_size = -4000; PRAGMA wal_autocheckpoint = 4000"
	sqliteReaders = 4
)

// sqliteStore has a pool of readers, and one connection on which transactions take turns.
type sqliteStore struct {
	lock    *flock.Flock
	pool    *sql.DB
	conn    *sql.Conn
	readers *statements
	writer  *statements

	turn    chan struct{} // holds a value while a transaction runs
	closing chan struct{}
}

func openSQLite(ctx context.Context, path string) (_ store, err error) {
	lock, err := lockFile(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open database %s: %w", path, err)
	}
	pool, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+sqliteOptions)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open database %s: %w", path, errors.Join(err, pool.Close(), lock.Close()))
		}
	}()
	pool.SetMaxOpenConns(sqliteReaders + 1)
	pool.SetMaxIdleConns(sqliteReaders + 1)
	if err := migrate(ctx, pool, goose.DialectSQLite3, "INTEGER PRIMARY KEY AUTOINCREMENT", func() error { return nil }); err != nil {
		return nil, err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, writerOptions); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s := &sqliteStore{
		lock: lock, pool: pool, conn: conn,
		readers: &statements{prepare: pool.PrepareContext},
		writer:  &statements{prepare: conn.PrepareContext},
		turn:    make(chan struct{}, 1),
		closing: make(chan struct{}),
	}
	return s, nil
}

// lockFile keeps other processes out, and creates the database readable by its
// owner alone, since it holds customers' orders.
func lockFile(ctx context.Context, path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (s *sqliteStore) reader() executor { return executor{to: s.readers} }

func (s *sqliteStore) transact(ctx context.Context, tx *Tx, _ time.Duration, change func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-s.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	tx.Reader = Reader{ctx: context.Background(), executor: executor{to: s.writer}}

	committed := false
	defer func() {
		if !committed {
			_ = tx.Exec("ROLLBACK") // It fails only if SQLite has rolled back already, as it does on a full disk.
		}
	}()
	if err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	err := tx.Exec("COMMIT")
	committed = err == nil
	return err
}

func (s *sqliteStore) close() error {
	close(s.closing)
	s.turn <- struct{}{} // This waits for a running transaction, and lets no other begin.
	return errors.Join(s.writer.close(), s.readers.close(), s.conn.Close(), s.pool.Close(), s.lock.Close())
}
