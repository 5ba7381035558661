package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// idleGap lets what the last step set off come to rest.
const idleGap = 2 * time.Millisecond

// addition is the medians of one round, in milliseconds.
type addition struct{ direct, through, sync float64 }

func (a addition) added() float64     { return a.through - a.direct }
func (a addition) allowance() float64 { return 3*a.sync + 1 }

func addedWork(ctx context.Context, b *bench) (*table, error) {
	calls := sized(b, 400, 50)
	contenders := []server{{tool: waybill, engine: sqlite}, {tool: waybill, engine: postgres}}
	results, err := inTurns(ctx, b, contenders, func(ctx context.Context, s server, seed uint64) (addition, error) {
		return b.addTo(ctx, s, seed, calls)
	})
	if err != nil {
		return nil, err
	}
	t := &table{
		title:   "Time added to one write",
		method:  fmt.Sprintf("A direct call, the same call through Waybill, and a disk sync take turns %d times. Each figure is a median, in milliseconds.", calls),
		target:  "within three disk syncs plus 1 ms",
		columns: []string{"", "Direct", "Through Waybill", "Added", "One sync", "Allowance", "Holds"},
	}
	for _, s := range matching(b, contenders) {
		rounds := results[s]
		added, allowance := across(rounds, addition.added), across(rounds, addition.allowance)
		t.add(s.String(), across(rounds, func(a addition) float64 { return a.direct }).show(2),
			across(rounds, func(a addition) float64 { return a.through }).show(2), added.show(2),
			across(rounds, func(a addition) float64 { return a.sync }).show(2), allowance.show(2),
			verdict(atMost(added.median(), allowance.median())))
	}
	return t, nil
}

func (b *bench) addTo(ctx context.Context, s server, seed uint64, calls int) (addition, error) {
	d, err := b.newDatabase(ctx, s.engine)
	if err != nil {
		return addition{}, err
	}
	defer d.close()
	destination := newSink(2 * calls)
	defer destination.Close()
	p, err := b.startWaybill(ctx, s, d, restTarget("erp", destination.URL))
	if err != nil {
		return addition{}, err
	}
	defer p.stop()
	disk, err := newDiskProbe(b.dir, s.engine)
	if err != nil {
		return addition{}, err
	}
	defer disk.Close()
	direct, directErr := dial(ctx, destination.Listener.Addr().String())
	through, throughErr := dial(ctx, p.address)
	if err := errors.Join(directErr, throughErr); err != nil {
		return addition{}, err
	}

	sent := 0
	call := func(c *connection, path string) (time.Duration, error) {
		sent++
		key, body := order(seed, sent)
		return c.exchange(appendWrite(nil, path, key, body), http.StatusOK)
	}
	steps := []func() (time.Duration, error){
		func() (time.Duration, error) { return call(direct, ordersPath) },
		func() (time.Duration, error) { return call(through, "/t/erp"+ordersPath) },
		disk.sync,
	}
	times := make([]sample, len(steps))
	for range calls {
		for i, step := range steps {
			time.Sleep(idleGap)
			took, err := step()
			if err != nil {
				return addition{}, err
			}
			times[i] = append(times[i], milliseconds(took))
		}
	}
	return addition{direct: times[0].median(), through: times[1].median(), sync: times[2].median()}, destination.checkEachCameOnce()
}
