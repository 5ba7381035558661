package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/search"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// confirmTimeout outlasts a restart of the database.
const confirmTimeout = 30 * time.Second

// Receipt says which write a draft became.
type Receipt struct {
	ID int64
	// Replayed means that its key was known, so nothing new was stored.
	Replayed bool
	// Stored is the write as it was stored, unless it was replayed.
	Stored *Write
}

// acceptance is one draft on its way into storage.
type acceptance struct {
	draft *Draft
	// isCallers is false for Waybill's own writes, which are stored even if their target's queue is full.
	isCallers bool
	// firstAttempt is nil unless the lane has admitted the write already.
	firstAttempt *attempt

	// Each try of the transaction sets these afresh. A refusal concerns this draft alone.
	receipt Receipt
	refusal error
}

// Accept stores a write. When it returns without error, the write is on disk.
func (o *Outbox) Accept(ctx context.Context, d *Draft) (Receipt, error) {
	if o.parts.Targets.Stopping() {
		return Receipt{}, usererr.New(usererr.ErrUnavailable, "Waybill is shutting down and has stored nothing; send the request again")
	}
	a := &acceptance{draft: d, isCallers: !d.write.isOwn()}
	f := o.feeders.Get(d.write.Target)
	if f != nil && d.isAwaited {
		a.firstAttempt = f.tryAdmit(&d.write)
	}
	err := o.accepts.Store(ctx, a)
	if a.firstAttempt != nil {
		f.sendOrWithdraw(a, err)
	}
	if d.write.KeyMinted && a.receipt.Stored != nil && errors.Is(err, db.ErrUncertain) {
		err = o.confirm(ctx, a, err)
	}
	if err != nil {
		return Receipt{}, err
	}
	return a.receipt, a.refusal
}

// Enqueue stores one of Waybill's own writes, in the transaction of whatever caused it.
func (o *Outbox) Enqueue(tx *db.Tx, d *Draft) (Receipt, error) {
	a := &acceptance{draft: d}
	if err := o.accept(tx, []*acceptance{a}); err != nil {
		return Receipt{}, err
	}
	return a.receipt, a.refusal
}

// EnsureAll is Enqueue for many drafts whose keys come from OwnKey, and returns their writes' ids in the same order.
// Such a key names the write's cause, so a stored write that has it is the same write, even if its request differs.
func (o *Outbox) EnsureAll(tx *db.Tx, drafts []*Draft) ([]int64, error) {
	batch := make([]*acceptance, len(drafts))
	for i, d := range drafts {
		batch[i] = &acceptance{draft: d}
	}
	if err := o.accept(tx, batch); err != nil {
		return nil, err
	}
	ids := make([]int64, len(batch))
	for i, a := range batch {
		ids[i] = a.receipt.ID
	}
	return ids, nil
}

// accept stores a batch of drafts. It gives each a receipt or a refusal.
func (o *Outbox) accept(tx *db.Tx, batch []*acceptance) error {
	targets := make([]string, len(batch))
	for i, a := range batch {
		a.receipt, a.refusal, targets[i] = Receipt{}, nil, a.draft.write.Target
		if a.firstAttempt != nil {
			a.firstAttempt.number = 0 // An earlier try of this transaction may have claimed the write, and been rolled back.
		}
	}
	if err := target.Lock(tx, targets...); err != nil {
		return err
	}
	// A target that has been removed since its draft was made may be about to be renamed, which would leave the write behind.
	for _, a := range slicesx.Filter(batch, func(a *acceptance) bool { return a.isCallers }) {
		_, a.refusal = o.parts.Targets.Get(a.draft.write.Target)
	}
	if err := refuseKeylessRepeats(tx.Reader, batch); err != nil {
		return fmt.Errorf("look for repeats of requests with no key: %w", err)
	}
	if err := o.limits.refuseOverflow(tx.Reader, batch); err != nil {
		return fmt.Errorf("count the queued writes: %w", err)
	}
	if err := insertWrites(tx, slicesx.Filter(batch, func(a *acceptance) bool { return a.refusal == nil })); err != nil {
		return fmt.Errorf("store writes: %w", err)
	}
	// A repeat of a known key adds nothing to the queue, so it is answered even if the queue is full.
	unstored := slicesx.Filter(batch, func(a *acceptance) bool { return a.receipt.Stored == nil && !a.draft.write.KeyMinted })
	if err := findRepeats(tx.Reader, unstored); err != nil {
		return fmt.Errorf("find the writes that have these keys: %w", err)
	}
	stored := slicesx.Filter(batch, func(a *acceptance) bool { return a.receipt.Stored != nil })
	if err := o.queueNewWrites(tx, stored); err != nil {
		return err
	}
	for _, a := range batch {
		if a.refusal == nil {
			tx.OnCommit(func() { o.parts.Observer.Accepted(&a.draft.write, a.draft.plan, a.receipt) })
		}
	}
	return nil
}

// writeName is what tells one write from another before it has an id.
type writeName struct{ target, key string }

func (a *acceptance) name() writeName { return writeName{a.draft.write.Target, a.draft.write.Key} }

// insertWrites gives a receipt to each draft whose key is new. Of several with one key, the first is stored.
func insertWrites(tx *db.Tx, batch []*acceptance) error {
	now := nowAsStored()
	first := map[writeName]*acceptance{}
	var rows db.Rows
	for _, a := range batch {
		if first[a.name()] != nil {
			continue
		}
		first[a.name()] = a
		w := &a.draft.write
		w.AcceptedAt, w.expiresAt = now, now.Add(a.draft.target.Settings().Policy.GiveUpAfter)
		rows = append(rows, []any{
			w.Target, w.Key, w.KeyMinted, a.draft.fingerprint, w.Origin, w.Traceparent, w.Priority, w.orderKey, w.AcceptedAt, w.Operation,
			w.Subject, w.Safety, db.JSON{Of: w.demand}, w.queue(), w.State, w.waiter, w.expiresAt, w.blocking, w.batch, w.waiterNode,
		})
	}
	type inserted struct {
		id int64
		writeName
	}
	all, err := db.All(tx.QueryEach(`
		INSERT INTO writes (target, key, key_minted, fingerprint, origin, traceparent, priority, order_key, accepted_at, operation,
		                    subject, safety, demand, queue, state, waiter, expires_at, blocking, batch, waiter_node)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
		ON CONFLICT (key, target) DO NOTHING
		RETURNING id, target, key`, rows), func(i *inserted) []any { return []any{&i.id, &i.target, &i.key} })
	for _, row := range all {
		a := first[row.writeName]
		stored := a.draft.write
		stored.ID = row.id
		a.receipt = Receipt{ID: row.id, Stored: &stored}
	}
	return err
}

// findRepeats gives each draft the stored write that has its key, and refuses it if the two requests differ.
func findRepeats(r db.Reader, batch []*acceptance) error {
	type known struct {
		id int64
		writeName
		fingerprint []byte
	}
	all, err := db.All(r.QueryEach(`SELECT id, target, key, fingerprint FROM writes WHERE key = $1 AND target = $2`,
		db.RowsOf(batch, func(a *acceptance) []any { return []any{a.draft.write.Key, a.draft.write.Target} })),
		func(k *known) []any { return []any{&k.id, &k.target, &k.key, &k.fingerprint} })
	if err != nil {
		return err
	}
	byName := map[writeName]known{}
	for _, k := range all {
		byName[k.writeName] = k
	}
	for _, a := range batch {
		k, found := byName[a.name()]
		switch {
		case !found && a.refusal == nil:
			return fmt.Errorf("the write with the key %q was removed just now", a.draft.write.Key)
		case !found:
		case bytes.Equal(k.fingerprint, a.draft.fingerprint):
			a.receipt, a.refusal = Receipt{ID: k.id, Replayed: true}, nil
		default:
			a.receipt.ID = k.id
			a.refusal = usererr.New(usererr.ErrKeyReused, "the key %q already names write %d, whose method, path or body differs; "+
				"resend that request unchanged, or use a new key for a new change", k.key, k.id).About(k.id)
		}
	}
	return nil
}

// refuseKeylessRepeats stops a caller's own retry loop from doubling a write whose outcome that caller never
// learned. A caller whose write ended Doubtful got the target's own reply, and knows better than Waybill what that means.
func refuseKeylessRepeats(r db.Reader, batch []*acceptance) error {
	keyless := slicesx.Filter(batch, func(a *acceptance) bool { return a.draft.write.KeyMinted })
	type unanswered struct {
		id          int64
		target      string
		fingerprint []byte
	}
	all, err := db.All(r.QueryEach(`
		SELECT id, target, fingerprint FROM writes WHERE target = $1 AND fingerprint = $2
		AND key_minted AND (state = 'in_doubt' OR (waiter = 'gone' AND ended_at = 0)) AND NOT `+endedDoubtful+` LIMIT 1`,
		db.RowsOf(keyless, func(a *acceptance) []any { return []any{a.draft.write.Target, a.draft.fingerprint} })),
		func(u *unanswered) []any { return []any{&u.id, &u.target, &u.fingerprint} })
	for _, earlier := range all {
		for _, a := range keyless {
			if a.draft.write.Target == earlier.target && bytes.Equal(a.draft.fingerprint, earlier.fingerprint) {
				a.refusal = usererr.New(usererr.ErrConflict, "the same request was sent without a key as write %d, which may take effect; "+
					"look that write up, or send an Idempotency-Key if this is a new change", earlier.id).About(earlier.id)
			}
		}
	}
	return err
}

// queueNewWrites stores all that goes with some writes that have just been inserted, and claims each or lets its feeder know.
func (o *Outbox) queueNewWrites(tx *db.Tx, batch []*acceptance) error {
	planned, terms := make([]plannedWrite, len(batch)), make([]search.Entry, len(batch))
	for i, a := range batch {
		planned[i] = plannedWrite{Write: a.receipt.Stored, request: a.draft.request, plan: a.draft.plan}
		terms[i] = search.Entry{ID: a.receipt.ID, Terms: a.draft.terms}
	}
	if err := saveRequests(tx, planned...); err != nil {
		return err
	}
	if err := o.parts.Terms.Add(tx, terms); err != nil {
		return err
	}
	if err := joinOrderKeys(tx, planned...); err != nil {
		return err
	}
	for _, p := range planned {
		if err := o.waitForSetup(tx, p.Write, p.plan.Setup); err != nil {
			return err
		}
	}
	if err := o.claimAdmitted(tx, batch); err != nil {
		return fmt.Errorf("claim the writes that the lane has admitted: %w", err)
	}
	for i, a := range batch {
		if !a.isClaimed() {
			o.announceNewWrite(tx, planned[i])
		}
	}
	return nil
}

// confirm finds out whether a write with no key was stored by a commit that failed, and
// returns nil if so. If its caller were told to send it again, it would be applied twice.
func (o *Outbox) confirm(ctx context.Context, a *acceptance, failure error) error {
	// If the caller has left, the write must still be found, so that it can be abandoned.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
	defer cancel()
	defer context.AfterFunc(o.parts.Targets.Running(), cancel)()
	w := a.receipt.Stored
	for {
		err := o.db.Write(ctx, func(tx *db.Tx) error {
			// Once this has the lock, the commit that failed is over, one way or the other.
			if err := target.Lock(tx, w.Target); err != nil {
				return err
			}
			o.wakeFeeder(tx, w.Target)
			return tx.Query(`SELECT 1 FROM writes WHERE id = $1 AND key = $2`, w.ID, w.Key).Scan(new(int))
		})
		switch {
		case err == nil:
			o.parts.Observer.Accepted(w, a.draft.plan, a.receipt)
			return nil
		case errors.Is(err, db.ErrNoRows):
			return failure
		case !loop.Sleep(ctx, storageRetry):
			return usererr.New(usererr.ErrNoReply, "the database failed as it stored write %d, which may yet be sent; "+
				"look it up once the database is back, and send it anew only if there is no such write", w.ID).About(w.ID)
		}
	}
}
