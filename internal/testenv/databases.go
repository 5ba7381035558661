package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

var errNoPostgres = errors.New("PostgreSQL's binaries, or a server in $WAYBILL_TEST_POSTGRES")

// SQLite returns the location of a new, empty SQLite database.
func SQLite(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "waybill.db")
}

// EachDatabase runs a test on a new SQLite database and on a new PostgreSQL one.
func EachDatabase(t *testing.T, test func(t *testing.T, location string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres returns the URL of a new, empty PostgreSQL database.
func Postgres(tb testing.TB) string {
	tb.Helper()
	server, err := postgresServer()
	if errors.Is(err, errNoPostgres) {
		Missing(tb, err.Error())
	}
	if err != nil {
		tb.Fatal(err)
	}
	location, err := url.Parse(server)
	if err != nil {
		tb.Fatal(err)
	}
	name := "waybill_test_" + strings.ToLower(rand.Text())
	administer(tb, server, "CREATE DATABASE "+name)
	tb.Cleanup(func() { administer(tb, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	location.Path = "/" + name
	return location.String()
}

func administer(tb testing.TB, server, statement string) {
	tb.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server)
	if err == nil {
		_, err = conn.Exec(ctx, statement)
		err = errors.Join(err, conn.Close(ctx))
	}
	if err != nil {
		tb.Fatal(err)
	}
}

var stopPostgres = func() {}

var postgresServer = sync.OnceValues(func() (string, error) {
	if server := os.Getenv("WAYBILL_TEST_POSTGRES"); server != "" {
		return server, nil
	}
	cluster, err := StartCluster(false)
	if err != nil {
		return "", err
	}
	stopPostgres = cluster.Remove
	return cluster.URL("postgres"), nil
})
