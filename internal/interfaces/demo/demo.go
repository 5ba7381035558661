// Package demo gives the same work to identical faulty simulators, with plain
// code and with Waybill, and compares their ledgers.
package demo

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/sim"
)

// Description says what Run is about to do.
const Description = `Sending 300 store credits, 300 stock changes and 300 ERP orders from 32 callers,
to a simulated shop whose bucket is nearly empty. One request in six gets a fault.

Meanwhile another shop takes 100 orders, which its webhooks carry to an ERP.
One webhook in ten is never sent, two in ten come twice, and all are shuffled.

A third shop's 50 orders go to a warehouse, and come back as fulfilments in one to
three parts. Its webhooks fare the same, and one request in ten gets a fault.`

const (
	eachKind  = 300
	callers   = 32
	faultRate = 1.0 / 6
	// Both sides get the same retries, shortened to keep the demo brief.
	attempts  = 5
	firstWait = 200 * time.Millisecond
	lateBy    = time.Second
	settle    = lateBy * 3 / 2
	// pollInterval is the pause between two checks of whether a side has finished.
	pollInterval = 100 * time.Millisecond
)

// Report is the result of both sides.
type Report struct {
	Plain   Tally `json:"retry_loop"`
	Waybill Tally `json:"waybill"`

	PlainOrders   OrderTally `json:"orders_plain_handler"`
	WaybillOrders OrderTally `json:"orders_waybill"`

	PlainRoundTrip   RoundTripTally `json:"round_trip_plain_handler"`
	WaybillRoundTrip RoundTripTally `json:"round_trip_waybill"`
}

// WaybillMistakes counts what Waybill doubled or lost, which should be nothing.
func (r Report) WaybillMistakes() int {
	n := r.Waybill.Doubled + r.Waybill.Lost
	for _, tally := range []RecordTally{r.WaybillOrders.RecordTally, r.WaybillRoundTrip.Orders, r.WaybillRoundTrip.Shipments} {
		n += tally.Doubled + tally.Missing
	}
	return n
}

// Tally sets what callers were told beside what the ledger shows. Each write
// counts in exactly one of Once, Doubled, Failed, InDoubt and Lost.
type Tally struct {
	Writes    int     `json:"writes"`
	Once      int     `json:"once"`
	Doubled   int     `json:"doubled"`
	Failed    int     `json:"failed"`
	InDoubt   int     `json:"in_doubt"`
	Lost      int     `json:"lost"`
	Throttled int     `json:"throttled"`
	Seconds   float64 `json:"seconds"`
}

// callerResult is what a caller learned of its write.
type callerResult int

const (
	toldFailed callerResult = iota
	toldInDoubt
	toldDone
)

// sender is one side of the comparison.
type sender interface {
	send(ctx context.Context, j job) callerResult
	close() error
}

// Run runs both sides of the three comparisons at once.
func Run(ctx context.Context, seed uint64) (report Report, err error) {
	sides, ctx := errgroup.WithContext(ctx)
	sides.Go(func() (err error) {
		report.Plain, err = runSide(ctx, seed, newRetryLoop)
		return err
	})
	sides.Go(func() (err error) {
		report.Waybill, err = runSide(ctx, seed, newGateway)
		return err
	})
	sides.Go(func() (err error) {
		report.PlainOrders, err = runOrders(ctx, seed, newPlainHandler)
		return err
	})
	sides.Go(func() (err error) {
		report.WaybillOrders, err = runOrders(ctx, seed, newRouter)
		return err
	})
	sides.Go(func() (err error) {
		report.PlainRoundTrip, err = runRoundTrip(ctx, seed, newPlainShipper)
		return err
	})
	sides.Go(func() (err error) {
		report.WaybillRoundTrip, err = runRoundTrip(ctx, seed, newRoundTripRouter)
		return err
	})
	err = sides.Wait()
	return report, err
}

func runSide(ctx context.Context, seed uint64, newSender func(context.Context, *simulation) (sender, error)) (Tally, error) {
	w := newSimulation(seed, sim.Plus)
	defer w.close()
	jobs, err := w.prepareWork(ctx)
	if err != nil {
		return Tally{}, err
	}
	s, err := newSender(ctx, w)
	if err != nil {
		return Tally{}, err
	}
	w.sim.SetBucket(50)
	w.sim.SetFaults(sim.Faults{Rate: faultRate, LateBy: lateBy})

	started := time.Now()
	answers := make([]callerResult, len(jobs))
	var pool errgroup.Group
	pool.SetLimit(callers)
	for i, j := range jobs {
		pool.Go(func() error {
			answers[i] = s.send(ctx, j)
			return nil
		})
	}
	_ = pool.Wait()
	elapsed := time.Since(started)
	if err := s.close(); err != nil {
		return Tally{}, err
	}

	if !loop.Sleep(ctx, lateBy+100*time.Millisecond) { // let the stragglers land
		return Tally{}, ctx.Err()
	}
	tally := tallyOf(jobs, answers, w.sim.Ledger())
	tally.Throttled, tally.Seconds = w.sim.Stats().Throttled, elapsed.Seconds()
	return tally, nil
}

func tallyOf(jobs []job, answers []callerResult, ledger []sim.Effect) Tally {
	applied := map[string]int{}
	for _, effect := range ledger {
		applied[keyOf(effect)]++
	}
	tally := Tally{Writes: len(jobs)}
	for i, j := range jobs {
		switch times := applied[j.key]; {
		case times == 1:
			tally.Once++
		case times > 1:
			tally.Doubled++
		case answers[i] == toldFailed:
			tally.Failed++
		case answers[i] == toldInDoubt:
			tally.InDoubt++
		default:
			tally.Lost++
		}
	}
	return tally
}
