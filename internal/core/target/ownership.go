package target

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/lib/loop"
)

// Where processes share a database, each target has one owner at a time. Any process may store its writes,
// and only the owner sends them. A process that has its database alone owns every target from the start.
//
// Each new owner raises the target's fence, a number in the database, and commits only while the fence is still its own.

// ErrNotOwner means that another process has taken a target over.
var ErrNotOwner = errors.New("another process has taken over this target")

// Ownership is whether this process owns a target.
type Ownership int

// The values of Ownership.
const (
	NotOwned Ownership = iota + 1
	Owned
	Lost // another process has taken over, and this one has yet to call Release
)

// Ownerships returns the ownership of each target, by name.
func (r *Registry) Ownerships() map[string]Ownership {
	all := map[string]Ownership{}
	for name, t := range r.targets.All() {
		switch {
		case t.fence == 0:
			all[name] = NotOwned
		case t.isOwned():
			all[name] = Owned
		default:
			all[name] = Lost
		}
	}
	return all
}

func (t *Target) isOwned() bool { return t.fence != 0 && t.active.Err() == nil }

// Owns reports whether this process is a target's owner just now.
func (r *Registry) Owns(name string) bool {
	t := r.targets.Get(name)
	return r.Peers == nil || t != nil && t.isOwned()
}

// Take makes this process a target's owner, unless another has become that.
func (r *Registry) Take(ctx context.Context, name string) error {
	r.swapping.RLock()
	defer r.swapping.RUnlock()
	unowned := r.targets.Get(name)
	if unowned == nil || unowned.fence != 0 || r.Stopping() {
		return nil
	}
	t, err := r.newTarget(*unowned.Settings())
	if err != nil {
		return err
	}
	if err := t.open(ctx); err != nil {
		t.deactivate()
		if errors.Is(err, ErrNotOwner) {
			return nil
		}
		return err
	}
	r.targets.Put(name, t)
	unowned.deactivate()
	// A pause that came just now went to the Target that this one replaces. If this read fails, the next sweep finds it.
	_ = t.followPause(ctx)
	t.waitForQueue = r.StartQueue(t)
	r.Taken(name)
	return nil
}

// open makes this process the target's owner, and lets its lane admit requests.
func (t *Target) open(ctx context.Context) error {
	var pausedBy string
	var holds []lane.Hold
	err := t.registry.DB.Write(ctx, func(tx *db.Tx) (err error) {
		pausedBy, err = t.raiseFence(tx)
		if err != nil {
			return err
		}
		holds, err = loadHolds(tx.Reader, t.Name)
		if err != nil {
			return err
		}
		return t.registry.Recover(tx, t)
	})
	if err == nil && t.registry.Peers != nil {
		err = t.Settings().Credentials.Reload(ctx) // From here on, the last owner can store no other token.
	}
	if err != nil {
		return fmt.Errorf("recover target %s: %w", t.Name, err)
	}

	for _, hold := range holds {
		t.Lane.Hold(hold)
	}
	if pausedBy != "" {
		t.Lane.Pause()
	}
	if pausedBy == byTarget {
		t.Lane.Resume() // A restart is how new credentials arrive. After a pause, the lane sends one request first.
	}
	t.prober.Start(t.active, loop.Service{Pass: t.probeForLane})
	return nil
}

// raiseFence stores this process as the owner, ends a pause that the target caused, and returns who had paused it.
func (t *Target) raiseFence(tx *db.Tx) (pausedBy string, err error) {
	if err := Lock(tx, t.Name); err != nil {
		return "", err
	}
	// A process that has the database alone has no name, and takes the target whoever is listed as its owner.
	err = tx.Query(`
		INSERT INTO targets (name, fence) VALUES ($1, 1)
		ON CONFLICT (name) DO UPDATE SET fence = targets.fence + 1, owner = NULLIF($2, '') WHERE $2 IN ('', COALESCE(targets.owner, $2))
		RETURNING fence, paused_by`, t.Name, t.registry.DB.Name()).Scan(&t.fence, &pausedBy)
	switch {
	case errors.Is(err, db.ErrNoRows):
		return "", ErrNotOwner
	case err != nil || pausedBy != byTarget:
		return pausedBy, err
	}
	return pausedBy, savePause(tx, t.Name, "", "")
}

// offerToPeers stores a target with no owner, for any process to take.
func (r *Registry) offerToPeers(ctx context.Context, name string) error {
	return r.DB.Write(ctx, func(tx *db.Tx) error {
		tx.Signal(SignalOwners, "")
		return tx.Exec(`INSERT INTO targets (name) VALUES ($1) ON CONFLICT DO NOTHING`, name)
	})
}

// MarkLost stops all sending to a target at once, as another process may own it. Release does the rest.
func (r *Registry) MarkLost(name string) {
	if t := r.targets.Get(name); t != nil && t.fence != 0 {
		t.markLost()
	}
}

func (t *Target) markLost() {
	t.leaseLost.Store(true)
	t.deactivate()
}

// Release gives up a target's ownership, once its attempts in flight have been recorded.
func (r *Registry) Release(ctx context.Context, name string) error {
	t := r.targets.Get(name)
	if t == nil || t.fence == 0 {
		return nil
	}
	if err := t.release(ctx); err != nil {
		return err
	}
	r.swapping.RLock()
	defer r.swapping.RUnlock()
	if r.targets.Get(name) != t { // It was removed meanwhile.
		return nil
	}
	unowned, err := r.newTarget(*t.Settings())
	if err != nil {
		return err
	}
	r.targets.Put(name, unowned)
	return nil
}

func (t *Target) release(ctx context.Context) error {
	t.deactivate()
	t.close()
	t.Settings().Credentials.AwaitRenewal(ctx) // Otherwise two owners could each use the same refresh token.
	return t.registry.DB.Write(ctx, func(tx *db.Tx) error {
		tx.Signal(SignalOwners, "")
		return tx.Exec(`UPDATE targets SET owner = NULL WHERE name = $1 AND fence = $2 AND owner = $3`, t.Name, t.fence, t.registry.DB.Name())
	})
}

// AsOwner returns a context for work that only a target's owner may do. It ends with the
// ownership, and no transaction commits under it once another process has taken over.
func (r *Registry) AsOwner(ctx context.Context, name string) (_ context.Context, done func(), isOwner bool) {
	if r.Peers == nil {
		return ctx, func() {}, true
	}
	t := r.targets.Get(name)
	if t == nil || !t.isOwned() {
		return ctx, func() {}, false
	}
	// The context descends from the target's, so it has ended by the time that anything fails for want of ownership.
	owning, cancel := context.WithCancel(t.active)
	unlink := context.AfterFunc(ctx, cancel)
	done = func() {
		unlink()
		cancel()
	}
	return db.Guarded(owning, t.holdFence), done, true
}

// IfOwner makes a loop's pass do nothing unless this process owns a target. Wake the loop from Parts.Taken.
func (r *Registry) IfOwner(name string, pass loop.Pass) loop.Pass {
	return func(ctx context.Context) (time.Time, error) {
		owning, done, isOwner := r.AsOwner(ctx, name)
		defer done()
		if !isOwner {
			return time.Time{}, nil
		}
		next, err := pass(owning)
		if owning.Err() != nil {
			return time.Time{}, nil
		}
		return next, err
	}
}
