package db_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func open(tb testing.TB, location string) *db.DB {
	tb.Helper()
	d, err := db.Open(tb.Context(), location)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func exec(tb testing.TB, d *db.DB, statement string, args ...any) {
	tb.Helper()
	if err := d.Write(tb.Context(), func(tx *db.Tx) error { return tx.Exec(statement, args...) }); err != nil {
		tb.Error(err)
	}
}

func TestOneFailingWriteUndoesOnlyItself(t *testing.T) {
	for _, isBatched := range []bool{false, true} {
		t.Run(fmt.Sprint("batched=", isBatched), func(t *testing.T) {
			testenv.EachDatabase(t, func(t *testing.T, location string) { oneFailingWriteUndoesOnlyItself(t, location, isBatched) })
		})
	}
}

func oneFailingWriteUndoesOnlyItself(t *testing.T, location string, isBatched bool) {
	d := open(t, location)
	exec(t, d, `CREATE TABLE numbers (n BIGINT PRIMARY KEY)`)
	var announced atomic.Int64
	store := func(tx *db.Tx, numbers []int) error {
		for _, n := range numbers {
			tx.OnCommit(func() { announced.Add(1) })
			if err := insertAndPerhapsFail(tx, n); err != nil {
				return err
			}
		}
		return nil
	}
	write := db.NewBatcher(d, func(n int) string { return fmt.Sprint(n % 3) }, store).Store
	if !isBatched {
		write = func(ctx context.Context, n int) error {
			return d.Write(ctx, func(tx *db.Tx) error { return store(tx, []int{n}) })
		}
	}
	var writers sync.WaitGroup
	for n := range 400 {
		writers.Go(func() {
			err := write(t.Context(), n)
			if (err == nil) != (n%5 == 0) || errors.Is(err, db.ErrUncertain) || errors.Is(err, db.ErrUnavailable) {
				t.Errorf("write %d: %v", n, err)
			}
		})
	}
	writers.Wait()
	d.Close()

	d = open(t, location)
	defer d.Close()
	var stored, strays int64
	err := d.Read(t.Context()).Query(`SELECT COUNT(*), MAX(n % 5) FROM numbers`).Scan(&stored, &strays)
	if err != nil || stored != 80 || strays != 0 || announced.Load() != 80 {
		t.Errorf("stored %d, strays %d, announced %d: %v", stored, strays, announced.Load(), err)
	}
}

func insertAndPerhapsFail(tx *db.Tx, n int) error {
	err := tx.Exec(`INSERT INTO numbers VALUES ($1)`, n)
	switch n % 5 {
	case 1:
		return errors.New("changed its mind")
	case 2: // in its last statement
		return tx.Exec(`INSERT INTO numbers VALUES ($1)`, n)
	case 3: // before a query
		return errors.Join(tx.Exec(`INSERT INTO numbers VALUES ($1)`, n), tx.Query(`SELECT 1`).Scan(new(int)))
	case 4: // once the database has seen its work
		return errors.Join(tx.Query(`SELECT n FROM numbers WHERE n = $1`, n).Scan(new(int)), errors.New("changed its mind"))
	}
	return err
}

func TestAHeldLockDelaysOnlyItsOwnGroup(t *testing.T) {
	d := open(t, testenv.Postgres(t))
	defer d.Close()
	batcher := db.NewBatcher(d, func(group string) string { return group }, func(tx *db.Tx, groups []string) error { return tx.Lock(groups...) })
	stuck := make(chan []error, 1)
	err := d.Write(t.Context(), func(tx *db.Tx) error {
		if err := tx.Lock("held"); err != nil {
			return err
		}
		go func() { stuck <- batcher.StoreAll(t.Context(), []string{"held", "free"}) }()
		for range 20 { // These would never return if they waited for the lock that this transaction holds.
			if err := batcher.Store(t.Context(), "free"); err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(err, errors.Join(<-stuck...)); err != nil {
		t.Error(err)
	}
}

func TestEachFormOfStatementRunsForASet(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		defer d.Close()
		exec(t, d, `CREATE TABLE t (id BIGINT PRIMARY KEY, words TEXT, flag BOOLEAN, raw BYTEA)`)
		large := []byte(strings.Repeat("x", 3<<20)) // Three of these need more than one statement on PostgreSQL.
		steps := []struct {
			statement string
			rows      db.Rows
			want      []int64
		}{
			{`INSERT INTO t (id, words, flag, raw) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING id`, db.Rows{
				{1, `{"a", NULL}`, true, []byte(nil)}, {2, "$1", false, large}, {1, "again", true, large}, {3, "", true, large}, {4, "", true, []byte{}},
			}, []int64{1, 2, 3, 4}},
			{`SELECT id FROM t WHERE words = $1`, db.Values([]string{`{"a", NULL}`, "$1", "again"}), []int64{1, 2}},
			{`SELECT id FROM t WHERE id = $1 AND raw IS NULL`, db.Values([]int{1, 2, 3}), []int64{1}},
			{`SELECT id FROM t WHERE id > $1 ORDER BY id LIMIT 1`, db.Values([]int{0, 2, 9}), []int64{1, 3}},
			{`UPDATE t SET words = $2 WHERE id = $1 AND flag RETURNING id`, db.Rows{{1, "one"}, {2, "two"}, {3, "three"}}, []int64{1, 3}},
			{`DELETE FROM t WHERE id = $1 AND words = $2 RETURNING id`, db.Rows{{1, "three"}, {3, "three"}}, []int64{3}},
			{`DELETE FROM t WHERE id = $1 RETURNING id`, nil, nil},
		}
		for _, step := range steps {
			var got []int64
			err := d.Write(t.Context(), func(tx *db.Tx) (err error) {
				got, err = db.Column[int64](tx.QueryEach(step.statement, step.rows))
				return err
			})
			slices.Sort(got)
			if err != nil || !slices.Equal(got, step.want) {
				t.Errorf("%s gave %v, not %v: %v", step.statement, got, step.want, err)
			}
		}
	})
}

func TestALargeSetGivesEachRowItsOwnArguments(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		defer d.Close()
		exec(t, d, `CREATE TABLE t (id BIGINT PRIMARY KEY, square BIGINT, again BIGINT)`)
		// On SQLite, 19 rows make two chunks and leave three over. The parameters are out of order, and one is used twice.
		var ids, squares []int64
		for id := range int64(19) {
			ids, squares = append(ids, id), append(squares, id*id)
		}
		rows := db.RowsOf(ids, func(id int64) []any { return []any{id * id, id} })
		for _, statement := range []string{
			`INSERT INTO t (id, square, again) VALUES ($2, $1, $2) RETURNING square`,
			`INSERT INTO t (id, square) VALUES ($2, $1) ON CONFLICT (id) DO UPDATE SET square = excluded.square RETURNING square`,
			`SELECT square FROM t WHERE again >= $2 AND square >= $1 AND id >= $2 ORDER BY id LIMIT 1`,
			`UPDATE t SET square = $1 WHERE id = $2 RETURNING square`,
			`DELETE FROM t WHERE id = $2 AND square = $1 RETURNING square`,
		} {
			var got []int64
			err := d.Write(t.Context(), func(tx *db.Tx) (err error) {
				got, err = db.Column[int64](tx.QueryEach(statement, rows))
				return err
			})
			slices.Sort(got)
			if err != nil || !slices.Equal(got, squares) {
				t.Errorf("%s gave %v: %v", statement, got, err)
			}
		}
	})
}

func TestAStatementKeepsTheArgumentsThatItWasGiven(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		defer d.Close()
		exec(t, d, `CREATE TABLE t (raw BYTEA, list TEXT)`)
		err := d.Write(t.Context(), func(tx *db.Tx) error {
			buffer, list := []byte("first"), []int{1}
			err := tx.Exec(`INSERT INTO t VALUES ($1, $2)`, buffer, db.JSON{Of: list})
			buffer[0], list[0] = '?', 2
			return err
		})
		var raw, list string
		if err = errors.Join(err, d.Read(t.Context()).Query(`SELECT * FROM t`).Scan(&raw, &list)); err != nil || raw != "first" || list != "[1]" {
			t.Errorf("got %q and %q: %v", raw, list, err)
		}
	})
}

func TestValuesComeBackTheSameFromBothDatabases(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		defer d.Close()
		moment := time.Date(2026, 12, 1, 10, 0, 0, 123456000, time.FixedZone("", -5*3600))
		exec(t, d, `CREATE TABLE t (at BIGINT, never BIGINT, words TEXT, digits TEXT, raw BYTEA)`)
		exec(t, d, `INSERT INTO t VALUES ($1, $2, $3, $4, $5)`, moment, time.Time{}, "a\x00b\xff", "007", []byte("007\x00\xff"))

		var at, never time.Time
		var words, digits string
		var raw []byte
		err := d.Read(t.Context()).Query(`SELECT * FROM t`).Scan(&at, &never, &words, &digits, &raw)
		if err != nil || !at.Equal(moment) || !never.IsZero() || words != "a\uFFFDb\uFFFD" || digits != "007" || string(raw) != "007\x00\xff" {
			t.Errorf("got %v %v %q %q %q: %v", at, never, words, digits, raw, err)
		}
	})
}

func TestASecondProcessIsKeptOut(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		synctest.Test(t, func(t *testing.T) {
			first := open(t, location)
			if _, err := db.Open(t.Context(), location); !errors.Is(err, db.ErrLocked) {
				t.Errorf("got %v", err)
			}
			first.Close()
			open(t, location).Close()
		})
	})
}

func TestADatabaseFromANewerReleaseIsRefused(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		exec(t, d, `INSERT INTO migrations (version_id, is_applied) VALUES (9999, TRUE)`)
		d.Close()
		if _, err := db.Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "upgrade Waybill") {
			t.Errorf("got %v", err)
		}
	})
}

func TestSQLiteIsDurableAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a #1 100%.db")
	d := open(t, path)
	defer d.Close()
	var mode string
	var synchronous int
	err := d.Write(t.Context(), func(tx *db.Tx) error {
		return tx.Query(`SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous)
	})
	if err != nil || mode != "wal" || synchronous != 2 {
		t.Errorf("journal %s, synchronous %d: %v", mode, synchronous, err)
	}
	for _, file := range []string{path, path + "-wal"} {
		if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
}

func TestABadPostgresURLIsNotQuoted(t *testing.T) {
	if _, err := db.Open(t.Context(), "postgres://u:hunter2@localhost:port/db"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
