package db_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/testenv"
)

// The first transaction stays open until the flood behind it has been answered, which it could not be if they took turns.
func TestAFloodOfUnorderedItemsPassesAnOpenTransaction(t *testing.T) {
	d := open(t, testenv.Postgres(t))
	defer d.Close()
	exec(t, d, `CREATE TABLE numbers (n BIGINT PRIMARY KEY CHECK (n <> 7))`)
	firstHasBegun, floodHasEnded := make(chan struct{}), make(chan struct{})
	batcher := db.NewUnorderedBatcher(d, func(int) string { return "numbers" }, func(tx *db.Tx, numbers []int) error {
		if numbers[0] == 0 {
			close(firstHasBegun)
			<-floodHasEnded
		}
		return tx.ExecEach(`INSERT INTO numbers (n) VALUES ($1)`, db.Values(numbers))
	})
	var first sync.WaitGroup
	first.Go(func() {
		if err := batcher.Store(t.Context(), 0); err != nil {
			t.Error(err)
		}
	})
	<-firstHasBegun

	var flood []int
	for n := 1; n <= 20; n++ {
		flood = append(flood, n)
	}
	for i, err := range batcher.StoreAll(t.Context(), flood) {
		if isRefused := flood[i] == 7; (err != nil) != isRefused {
			t.Errorf("storing %d gave the error %v", flood[i], err)
		}
	}
	close(floodHasEnded)
	first.Wait()

	stored, err := db.Column[int](d.Read(t.Context()).Query(`SELECT n FROM numbers ORDER BY n`))
	if want := slices.Concat([]int{0}, flood[:6], flood[7:]); err != nil || !slices.Equal(stored, want) {
		t.Errorf("stored %v, want %v (error: %v)", stored, want, err)
	}
}

func TestItemsJoinABatchThatIsWaitingForTheWriter(t *testing.T) {
	location := testenv.MigratedSQLite(t)
	synctest.Test(t, func(t *testing.T) {
		d := open(t, location)
		defer d.Close()
		var batches [][]int
		batcher := db.NewBatcher(d, func(int) string { return "numbers" }, func(_ *db.Tx, numbers []int) error {
			batches = append(batches, numbers)
			return nil
		})
		var callers sync.WaitGroup
		err := d.Write(t.Context(), func(*db.Tx) error {
			for n := range 3 {
				callers.Go(func() {
					if err := batcher.Store(t.Context(), n); err != nil {
						t.Error(err)
					}
				})
				synctest.Wait()
			}
			return nil
		})
		callers.Wait()
		if got := fmt.Sprint(batches); err != nil || got != "[[0 1 2]]" {
			t.Errorf("the batches were %s (error: %v)", got, err)
		}
	})
}
