package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"
)

// queue is a number of writes that wait for one target.
type queue int

func (q queue) String() string { return "Waybill with " + count(int(q)) + " queued" }

// drain is one round of starting on a queue.
type drain struct {
	afterStop, afterKill float64 // seconds from the start of the process to its first send
	rate, peak           float64
}

func millionWork(ctx context.Context, b *bench) (*table, error) {
	small, large, sends := sized[queue](b, 100_000, 2000), sized[queue](b, 1_000_000, 20_000), sized(b, 15_000, 1000)
	queues := matching(b, []queue{small, large})
	files, err := b.fillQueues(ctx, queues)
	if err != nil {
		return nil, err
	}
	results, err := inTurns(ctx, b, queues, func(ctx context.Context, q queue, _ uint64) (drain, error) {
		return b.drain(ctx, q, files[q], sends)
	})
	if err != nil {
		return nil, err
	}
	t := &table{
		title: "A large backlog",
		method: fmt.Sprintf("Waybill starts on a SQLite file of writes for one target, is killed once it sends, and starts again. "+
			"The rate and the memory are those of its next %s sends.", count(sends)),
		target:  "under 150 MB, the first send within 2 s of a restart, and the smaller backlog's rate to within a tenth",
		columns: []string{"", "Peak memory, MB", "First send after a stop, s", "After a kill, s", "Sent a second", "Share of the smaller's rate", "Holds"},
	}
	rate := func(d drain) float64 { return d.rate }
	for _, q := range queues {
		rounds := results[q]
		peak, share := across(rounds, func(d drain) float64 { return d.peak }), across(rounds, rate).over(across(results[small], rate))
		afterStop, afterKill := across(rounds, func(d drain) float64 { return d.afterStop }), across(rounds, func(d drain) float64 { return d.afterKill })
		t.add(q.String(), peak.show(0), afterStop.show(2), afterKill.show(2), across(rounds, rate).show(0), share.show(2),
			verdict(atMost(peak.median(), 150), atMost(afterStop.median(), 2), atMost(afterKill.median(), 2), atLeast(share.median(), 0.9)))
	}
	return t, nil
}

// fillQueues makes a file for each queue, in rising order, by adding to a copy of the one before.
func (b *bench) fillQueues(ctx context.Context, queues []queue) (map[queue]string, error) {
	files := map[queue]string{}
	var last queue
	for _, q := range queues {
		log.Printf("%s: filling %s", b.work, q)
		files[q] = filepath.Join(b.dir, fmt.Sprintf("queue-%d.db", q))
		if last > 0 {
			if err := copyFile(files[last], files[q]); err != nil {
				return nil, err
			}
		}
		if err := fill(ctx, files[q], b.seed, int(last), int(q)); err != nil {
			return nil, err
		}
		last = q
	}
	return files, nil
}

func (b *bench) drain(ctx context.Context, q queue, file string, sends int) (result drain, _ error) {
	d, err := b.newDatabase(ctx, sqlite)
	if err != nil {
		return result, err
	}
	defer d.close()
	if err := copyFile(file, d.location); err != nil {
		return result, err
	}
	// Each process has its own sink, so that a request of the first cannot count for the second.
	before, after := newSink(0), newSink(sends)
	defer before.Close()
	defer after.Close()
	p, took, err := b.startSending(ctx, q, d, before)
	if err != nil {
		return result, err
	}
	p.kill()
	result.afterStop = took.Seconds()

	if p, took, err = b.startSending(ctx, q, d, after); err != nil {
		return result, err
	}
	defer p.stop()
	if err := after.await(ctx, after.full); err != nil {
		return result, err
	}
	result.afterKill, result.rate = took.Seconds(), float64(sends-1)/after.fullAt.Sub(after.firstAt).Seconds()
	result.peak, err = p.peakMegabytes()
	return result, err
}

// startSending returns at the first send, with the time that it took to get there.
func (b *bench) startSending(ctx context.Context, q queue, d *database, to *sink) (*process, time.Duration, error) {
	p, err := b.startWaybill(ctx, q, d, restTarget("erp", to.URL))
	if err != nil {
		return nil, 0, err
	}
	if err := to.await(ctx, to.first); err != nil {
		p.kill()
		return nil, 0, err
	}
	return p, to.firstAt.Sub(p.startedAt), nil
}

// copyFile syncs the copy, or else the first commit to it would pay for that.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Sync(), copied.Close())
}
