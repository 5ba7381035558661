package stock

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
)

// maxTries is how many times a row may be sent. A call that failed because of another row does not count.
const maxTries = 3

// recordBatchResult waits for the current batch's write to end, and stores the result of each row.
func (j *job) recordBatchResult(ctx context.Context) (run.Progress, error) {
	tasks, err := j.nextBatch(ctx)
	if err != nil {
		return run.Progress{}, err
	}
	w, err := run.AwaitWrite(ctx, j.Outbox, j.at.Write)
	if err != nil {
		return run.Progress{}, err
	}
	for _, t := range tasks {
		t.Base.Unconfirmed.noteEnd(w)
	}
	if w.State == outbox.Done {
		for i := range tasks {
			tasks[i].succeed()
		}
	} else if err := j.resolveFailedBatch(ctx, w, tasks); err != nil {
		return run.Progress{}, err
	}
	j.at.Write = 0
	return j.commit(func(tx *db.Tx) error {
		if err := j.saveTasks(tx, tasks); err != nil {
			return err
		}
		return j.cancelIfResolved(tx, w.ID)
	}), nil
}

// succeed ends the row with its planned result, and moves its baseline to the file's quantity.
func (t *task) succeed() {
	t.Base.accept(t.Want, t.Move)
	t.row.End(t.row.Result, t.row.Reason)
}

// resolveFailedBatch works out what happened to each row of a batch whose write did not succeed. Unless the whole
// call was refused, it reads the levels again, since Shopify does not promise that a call is all or nothing.
func (j *job) resolveFailedBatch(ctx context.Context, w *outbox.Write, tasks []task) error {
	reply, err := j.Outbox.Reply(ctx, w.ID)
	if err != nil {
		return err
	}
	s := readBatchFailure(w, reply)
	if !s.mayHaveApplied && !s.refusedByRow {
		for i := range tasks {
			tasks[i].Base.Unconfirmed = nil
			tasks[i].end(run.Unapplied, "write %d: %s", w.ID, w.Reason)
		}
		return nil
	}
	if !loop.Sleep(ctx, time.Until(w.SettlesAt())) {
		return ctx.Err()
	}
	s.levels, err = j.readLevels(ctx, tasks)
	if err != nil {
		return err
	}
	s.resolve(j.in.Policy, tasks, time.Now())
	return nil
}

// batchFailure is what is known of a batch whose write did not succeed. Its methods do no I/O.
type batchFailure struct {
	write          *outbox.Write
	mayHaveApplied bool // an attempt may have been applied without a reply that says so
	partlyApplied  bool // the shop says that it made some of the changes
	refusedByRow   bool // the shop refused particular rows, rather than the whole call
	// stale and refusals are keyed by a row's index in the batch.
	stale    map[int]bool
	refusals map[int]string
	levels   map[string]*level // as read after the failure, by resource
}

func readBatchFailure(w *outbox.Write, reply *provider.Reply) batchFailure {
	var payload gjson.Result
	if reply != nil {
		payload = gjson.GetBytes(reply.Body, "data.inventorySetQuantities")
	}
	s := batchFailure{write: w, partlyApplied: payload.Get("inventoryAdjustmentGroup").IsObject(), stale: map[int]bool{}, refusals: map[int]string{}}
	for _, e := range payload.Get("userErrors").Array() {
		place, isStale := e.Get("field.2"), strings.HasSuffix(e.Get("code").Str, "_STALE")
		switch {
		case place.Exists() && isStale:
			s.stale[int(place.Int())] = true
		case place.Exists():
			s.refusals[int(place.Int())] = strings.TrimPrefix(e.Get("code").Str+": "+e.Get("message").Str, ": ")
		}
		s.refusedByRow = s.refusedByRow || place.Exists() || isStale
	}
	// A reply that reports changes comes from the only attempt that made any, since a later attempt would find those rows stale.
	s.mayHaveApplied = w.State != outbox.Failed && w.Attempts > 0 && (!s.partlyApplied || !s.blamesAnyRow())
	return s
}

func (s batchFailure) blamesAnyRow() bool { return len(s.stale)+len(s.refusals) > 0 }

func (s batchFailure) blamesRow(place int) bool { return s.stale[place] || s.refusals[place] != "" }

// isUntouched reports whether a row's level is as it was before the write. The level's update time is compared
// too, because a change and a sale can cancel out.
func (s batchFailure) isUntouched(t task) bool {
	now := s.levels[t.row.Subject]
	return now != nil && *now == *t.Shop
}

// isAsSent reports whether a row's level has the quantity that the write would have set.
func (s batchFailure) isAsSent(t task) bool {
	now := s.levels[t.row.Subject]
	return now != nil && now.Quantity == t.To
}

// noAttemptApplied reports whether the levels prove that the write changed nothing: some row that the shop did not
// blame is untouched, and no row has the quantity that was sent.
func (s batchFailure) noAttemptApplied(tasks []task) bool {
	for place, t := range tasks {
		if !s.blamesRow(place) && s.isUntouched(t) {
			return !s.partlyApplied && !slices.ContainsFunc(tasks, s.isAsSent)
		}
	}
	return false
}

// resolve ends each row, or leaves it pending so that it is sent again under a new key.
func (s batchFailure) resolve(p policy, tasks []task, now time.Time) {
	unsure := s.mayHaveApplied && !s.noAttemptApplied(tasks)
	for place := range tasks {
		t := &tasks[place]
		level, touched := s.levels[t.row.Subject], !s.isUntouched(*t)
		switch {
		case s.refusals[place] != "":
			t.Base.Unconfirmed = nil
			t.end(run.Refused, "the shop refused it: %s", s.refusals[place])
		case level == nil:
			t.Base.Unconfirmed = nil
			t.end(run.Refused, "it is no longer stocked at that location")
		case touched && s.partlyApplied && s.blamesAnyRow() && !s.blamesRow(place), unsure && s.isAsSent(*t):
			t.succeed()
		case touched && unsure:
			t.end(run.InDoubt, "%s", t.Base.Unconfirmed.doubtReason(level.Quantity))
		default:
			if s.stale[place] || !s.blamesAnyRow() {
				t.Tries++
			}
			p.decideAgain(t, level, now)
			if t.row.Pending && (t.Tries >= maxTries || s.write.State == outbox.Cancelled) {
				t.end(run.Unapplied, "it was not applied, and is not sent again in this run; write %d: %s", s.write.ID, s.write.Reason)
			}
		}
	}
}
