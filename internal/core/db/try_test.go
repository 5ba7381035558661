package db_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/testenv"
)

func TestAPartThatFailsIsUndoneAlone(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		defer d.Close()
		exec(t, d, `CREATE TABLE numbers (n BIGINT PRIMARY KEY)`)
		var announced []int
		err := d.Write(t.Context(), func(tx *db.Tx) error {
			for n := range 11 {
				refusal, err := tx.Try(func() error {
					tx.OnCommit(func() { announced = append(announced, n) })
					return insertAndPerhapsFail(tx, n)
				})
				if err != nil || (refusal == nil) != (n%5 == 0) {
					t.Errorf("part %d: refusal %v, error %v", n, refusal, err)
				}
			}
			return nil
		})
		stored, readErr := db.Column[int](d.Read(t.Context()).Query(`SELECT n FROM numbers ORDER BY n`))
		if got, want := fmt.Sprint(stored, announced, errors.Join(err, readErr)), "[0 5 10] [0 5 10] <nil>"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestAPartIsNotBlamedForAnUnavailableDatabase(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, location string) {
		d := open(t, location)
		defer d.Close()
		var refusal error
		err := d.Write(t.Context(), func(tx *db.Tx) (err error) {
			refusal, err = tx.Try(func() error { return db.ErrUnavailable })
			return err
		})
		if refusal != nil || !errors.Is(err, db.ErrUnavailable) {
			t.Errorf("refusal %v, error %v", refusal, err)
		}
	})
}

func TestAPartIsNotBlamedForAStatementBeforeIt(t *testing.T) {
	d := open(t, testenv.Postgres(t))
	defer d.Close()
	exec(t, d, `CREATE TABLE numbers (n BIGINT CHECK (n > 0))`)
	var refusal error
	err := d.Write(t.Context(), func(tx *db.Tx) (err error) {
		if err := tx.Exec(`INSERT INTO numbers VALUES ($1)`, -1); err != nil {
			return err
		}
		refusal, err = tx.Try(func() error { return tx.Exec(`INSERT INTO numbers VALUES ($1)`, 1) })
		return err
	})
	if refusal != nil || err == nil {
		t.Errorf("refusal %v, error %v", refusal, err)
	}
}
