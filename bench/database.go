package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
	"github.com/prometheus/procfs"
	_ "modernc.org/sqlite" // registers the driver

	"github.com/waybill/waybill/internal/testenv"
)

// engine is a kind of database.
type engine string

const (
	sqlite   engine = "SQLite"
	postgres engine = "PostgreSQL"
)

// syncCall is how the engine makes its log durable on Linux.
func (e engine) syncCall() func(fd int) error {
	if e == postgres {
		return syscall.Fdatasync
	}
	return syscall.Fsync
}

// database is an empty, durable database for one measurement, and a way to look into it from outside.
type database struct {
	engine   engine
	location string
	reader   *sql.DB
	drop     func() error
}

func (b *bench) newDatabase(ctx context.Context, e engine) (_ *database, err error) {
	name := "bench_" + strings.ToLower(rand.Text())
	d := &database{engine: e}
	if e != postgres {
		dir := filepath.Join(b.dir, name)
		d.location, d.drop = filepath.Join(dir, "bench.db"), func() error { return os.RemoveAll(dir) }
		d.reader, err = sql.Open("sqlite", "file:"+d.location+"?mode=ro&_pragma=busy_timeout(5000)")
		return d, errors.Join(err, os.Mkdir(dir, 0o700))
	}
	if b.postgres == nil {
		if b.postgres, err = testenv.StartCluster(true); err != nil {
			return nil, fmt.Errorf("start a server, which needs %w", err)
		}
		syscall.Sync() // its new files would otherwise be flushed during a measurement
	}
	d.location = b.postgres.URL(name)
	d.drop = func() error { return b.administer(context.WithoutCancel(ctx), "DROP DATABASE "+name+" WITH (FORCE)") }
	d.reader, err = sql.Open("pgx", d.location)
	return d, errors.Join(err, b.administer(ctx, "CREATE DATABASE "+name), b.administer(ctx, "CHECKPOINT"))
}

func (b *bench) administer(ctx context.Context, statement string) error {
	server, err := sql.Open("pgx", b.postgres.URL("postgres"))
	if err != nil {
		return err
	}
	defer server.Close()
	_, err = server.ExecContext(ctx, statement)
	return err
}

func (d *database) close() {
	_ = d.reader.Close()
	_ = d.drop() // whatever is left goes when the run ends
}

// count counts the rows of a table, which may be followed by a WHERE clause.
func (d *database) count(ctx context.Context, rows string) (n int, err error) {
	err = d.reader.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+rows).Scan(&n)
	return n, err
}

// await returns once there are that many rows.
func (d *database) await(ctx context.Context, rows string, want int) error {
	for {
		if n, err := d.count(ctx, rows); err != nil || n >= want {
			return err
		}
		if err := sleep(ctx, 5*time.Millisecond); err != nil {
			return fmt.Errorf("wait for %d of %s: %w", want, rows, err)
		}
	}
}

// cpuTime is what PostgreSQL's processes have used so far. SQLite has none of its own.
func (d *database) cpuTime(ctx context.Context) (time.Duration, error) {
	if d.engine != postgres {
		return 0, nil
	}
	var postmaster int
	err := d.reader.QueryRowContext(ctx, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int`).Scan(&postmaster)
	if err != nil {
		return 0, err
	}
	all, err := procfs.AllProcs()
	var used time.Duration
	for _, p := range all {
		// One that has ended meanwhile is counted in its parent.
		if stat, err := p.Stat(); err == nil && (stat.PID == postmaster || stat.PPID == postmaster) {
			used += cpuTimeOf(stat)
		}
	}
	return used, err
}
