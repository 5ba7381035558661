package health

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/lane"
)

type sampleKey struct {
	target string
	minute time.Time
	bucket string
}

// sample is one minute of one rate limit. Its level is the lowest of that minute.
type sample struct {
	lane.Level
	spent, unexplained            float64
	requests, readings, throttles int
	done, failed, inDoubt         int
}

// store adds the meter's counts to those in the database. The write ignores the cancellation of ctx, because the counts
// have left the meter and would be lost.
func (m *Monitor) store(ctx context.Context) error {
	counts := m.Meter.take()
	if len(counts.samples)+len(counts.tallies)+len(counts.outages) == 0 {
		return nil
	}
	err := m.DB.Write(context.WithoutCancel(ctx), func(tx *db.Tx) error { return m.save(tx, counts) })
	if err != nil {
		m.Meter.forgetHealth()
	}
	return err
}

func (m *Monitor) save(tx *db.Tx, counts counts) error {
	if err := tx.Lock("counts"); err != nil {
		return fmt.Errorf("lock the counts: %w", err)
	}
	for key, s := range counts.samples {
		if err := saveSample(tx, key, s); err != nil {
			return fmt.Errorf("save a sample of %s: %w", key.target, err)
		}
		if err := rollUpSample(tx, key); err != nil {
			return err
		}
	}
	for key, count := range counts.tallies {
		if err := saveTally(tx, key, count); err != nil {
			return fmt.Errorf("save a tally of %s: %w", key.target, err)
		}
		if err := rollUpTally(tx, key, count); err != nil {
			return err
		}
	}
	for target, reason := range counts.outages {
		if !m.Targets.Owns(target) { // the target's new owner has newer information
			continue
		}
		if err := saveOutage(tx, target, reason); err != nil {
			return fmt.Errorf("save the health of %s: %w", target, err)
		}
	}
	return nil
}

func saveSample(tx *db.Tx, key sampleKey, s *sample) error {
	const isLower = `samples.size = 0 OR excluded.size > 0 AND excluded.available < samples.available`
	return tx.Exec(`
		INSERT INTO samples (target, minute, bucket, available, size, rate, spent, unexplained, requests, readings, throttles, done, failed, in_doubt)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (target, minute, bucket) DO UPDATE SET
			available = CASE WHEN `+isLower+` THEN excluded.available ELSE samples.available END,
			size = CASE WHEN `+isLower+` THEN excluded.size ELSE samples.size END,
			rate = CASE WHEN `+isLower+` THEN excluded.rate ELSE samples.rate END,
			spent = samples.spent + $7, unexplained = samples.unexplained + $8, requests = samples.requests + $9,
			readings = samples.readings + $10, throttles = samples.throttles + $11,
			done = samples.done + $12, failed = samples.failed + $13, in_doubt = samples.in_doubt + $14`,
		key.target, key.minute, key.bucket, s.Available, s.Size, s.Rate, s.spent, s.unexplained,
		s.requests, s.readings, s.throttles, s.done, s.failed, s.inDoubt)
}

func saveOutage(tx *db.Tx, target, reason string) error {
	if reason == "" {
		return tx.Exec(`DELETE FROM outages WHERE target = $1`, target)
	}
	return tx.Exec(`INSERT INTO outages (target, reason) VALUES ($1, $2) ON CONFLICT (target) DO UPDATE SET reason = $2`, target, reason)
}

// Point is one interval of a target's history.
type Point struct {
	At time.Time // its start
	// Left is the smallest share of a bucket that was left, from 0 to 1. It is 1 with no traffic, or no known limit.
	Left    float64
	Limited bool // a limit is known, and there was traffic

	Requests, Throttles   int
	Done, Failed, InDoubt int // the writes that ended so
}

// History returns a target's latest n intervals, oldest first and including the idle ones. An interval is a whole
// number of minutes, and the last is the one under way.
func (m *Monitor) History(ctx context.Context, target string, interval time.Duration, n int) ([]Point, error) {
	if err := m.store(ctx); err != nil {
		return nil, err
	}
	start := time.Now().Truncate(interval).Add(-time.Duration(n-1) * interval)
	points := make([]Point, n)
	for i := range points {
		points[i] = Point{At: start.Add(time.Duration(i) * interval), Left: 1}
	}
	type row struct {
		index int
		Point
	}
	// Each request empties a bucket that holds only one, so its share is that of the minute's whole allowance.
	rows, err := db.All(m.DB.Read(ctx).Query(`
		SELECT (minute - $2) / $3, MIN(CASE WHEN size > 1 THEN available / size WHEN rate > 0 THEN 1 - spent / (60 * rate) ELSE 1 END), MAX(size) > 0,
		       SUM(requests), SUM(throttles), SUM(done), SUM(failed), SUM(in_doubt)
		FROM samples WHERE target = $1 AND minute >= $2 AND minute < $4 GROUP BY 1`,
		target, start, interval.Microseconds(), start.Add(time.Duration(n)*interval)),
		func(r *row) []any {
			return []any{&r.index, &r.Left, &r.Limited, &r.Requests, &r.Throttles, &r.Done, &r.Failed, &r.InDoubt}
		})
	for _, r := range rows {
		r.At = points[r.index].At
		points[r.index] = r.Point
	}
	return points, err
}

// pruneBatchSize bounds the rows that one transaction removes.
const pruneBatchSize = 1000

// Prune removes the counts from before a cutoff. The rollups go last, since an audit needs them while their rows remain.
func (m *Monitor) Prune(ctx context.Context, cutoff time.Time) error {
	if err := m.DB.Drain(ctx, "samples", "target, minute, bucket", pruneBatchSize, "minute < $1", cutoff); err != nil {
		return fmt.Errorf("prune the samples: %w", err)
	}
	if err := m.DB.Drain(ctx, "tallies", "hour, target, measure, origin, label", pruneBatchSize, "hour < $1", cutoff); err != nil {
		return fmt.Errorf("prune the tallies: %w", err)
	}
	return m.pruneRollups(ctx, cutoff)
}
