package db_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/testenv"
)

func TestAFailedStatementIsNamedAndStopsItsTransaction(t *testing.T) {
	d := open(t, testenv.Postgres(t))
	defer d.Close()
	exec(t, d, `CREATE TABLE numbers (n BIGINT)`)
	exec(t, d, `CREATE TABLE positives (n BIGINT CHECK (n > 0))`)
	endings := map[string]func(*db.Tx) error{
		"before the commit": func(*db.Tx) error { return nil },
		"before a query":    func(tx *db.Tx) error { return tx.Query(`SELECT 1`).Scan(new(int)) },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			err := d.Write(t.Context(), func(tx *db.Tx) error {
				return errors.Join(
					tx.Exec(`INSERT INTO numbers VALUES ($1)`, 1),
					tx.Exec(`INSERT INTO positives VALUES ($1)`, -1),
					tx.Exec(`INSERT INTO numbers VALUES ($1)`, 2),
					end(tx))
			})
			if err == nil || !strings.HasPrefix(err.Error(), "INSERT INTO positives: ") || errors.Is(err, db.ErrUncertain) {
				t.Errorf("got the error %v", err)
			}
			stored, err := db.Column[int](d.Read(t.Context()).Query(`SELECT n FROM numbers`))
			if err != nil || len(stored) != 0 {
				t.Errorf("stored %v (error: %v)", stored, err)
			}
		})
	}
}

func TestAnIgnoredErrorStillStopsItsTransaction(t *testing.T) {
	d := open(t, testenv.Postgres(t))
	defer d.Close()
	exec(t, d, `CREATE TABLE positives (n BIGINT CHECK (n > 0))`)
	err := d.Write(t.Context(), func(tx *db.Tx) error {
		tx.OnCommit(func() { t.Error("the commit was announced") })
		_ = errors.Join(tx.Exec(`INSERT INTO positives VALUES ($1)`, -1), tx.Query(`SELECT 1`).Scan(new(int)))
		return nil
	})
	if err == nil || errors.Is(err, db.ErrUncertain) {
		t.Errorf("got the error %v", err)
	}
}

// Callers look at what is in memory once they have a lock, so taking it cannot be left until the next query.
func TestALockIsHeldOnceLockReturns(t *testing.T) {
	d := open(t, testenv.Postgres(t))
	defer d.Close()
	isFree := true
	err := d.Write(t.Context(), func(tx *db.Tx) error {
		if err := tx.Lock("name"); err != nil {
			return err
		}
		return d.Read(t.Context()).Query(`SELECT pg_try_advisory_xact_lock(hashtextextended('name', 0))`).Scan(&isFree)
	})
	if err != nil || isFree {
		t.Errorf("the lock is free: %v (error: %v)", isFree, err)
	}
}
