package target

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
)

// Who paused a target. A restart ends a pause byTarget, as it may bring new credentials.
const (
	byOperator = "operator"
	byTarget   = "target" // in reply to a request
	byNotice   = "notice" // a message that the target sent unasked, such as that the app was uninstalled
)

// Pause is why a target is paused.
type Pause struct {
	Target string
	Reason string
	// ByOperator tells a pause that a person asked for from one that the target caused.
	ByOperator bool
}

// Pauses returns the pauses in force, in order of their targets' names.
func Pauses(r db.Reader) ([]Pause, error) {
	return db.All(r.Query(`SELECT name, pause_reason, paused_by = $1 FROM targets WHERE paused_by <> '' ORDER BY name`, byOperator),
		func(p *Pause) []any { return []any{&p.Target, &p.Reason, &p.ByOperator} })
}

// Pause stops sending to a target. Its writes are still accepted, and kept.
func (r *Registry) Pause(ctx context.Context, name, reason string) error {
	return r.changePause(ctx, name, func(tx *db.Tx, t *Target, _ storedPause) error {
		tx.OnCommit(t.Lane.Pause)
		return savePause(tx, name, byOperator, reason)
	})
}

// JoinPause is Pause for a person who may not know of a pause that is in force. It adds to the reason of that one.
func (r *Registry) JoinPause(ctx context.Context, name, reason string) error {
	return r.changePause(ctx, name, func(tx *db.Tx, t *Target, pause storedPause) error {
		tx.OnCommit(t.Lane.Pause)
		switch {
		case pause.by == "":
			return savePause(tx, name, byOperator, reason)
		case strings.Contains(pause.reason, reason):
			return savePause(tx, name, byOperator, pause.reason)
		}
		return savePause(tx, name, byOperator, pause.reason+"; also "+reason)
	})
}

// EndSeenPause ends the pause that a Condition's PauseID names. It refuses if that pause has ended or changed since, so
// that nobody ends a pause which they have not seen.
func (r *Registry) EndSeenPause(ctx context.Context, name, pauseID string) error {
	return r.changePause(ctx, name, func(tx *db.Tx, t *Target, pause storedPause) error {
		switch {
		case pause.id() == pauseID:
			return t.endPause(tx)
		case pause.by == "":
			return usererr.New(usererr.ErrConflict, "%s has already been resumed", name)
		}
		return usererr.New(usererr.ErrConflict, "%s stays paused, as its pause has changed since you looked: %s", name, pause.reason)
	})
}

// Resume ends a pause, whoever began it. If there is none, it ends the waits
// that the target asked for, and tries a target that is down at once.
func (r *Registry) Resume(ctx context.Context, name string) error {
	return r.changePause(ctx, name, func(tx *db.Tx, t *Target, pause storedPause) error {
		if pause.by != "" || r.Owns(name) && t.Lane.Status().Paused {
			return t.endPause(tx)
		}
		tx.OnCommit(t.Lane.Release)
		tx.Signal(signalRelease, name)
		return clearHolds(tx, name)
	})
}

// ResumeAfterNewCredentials ends a pause that the target caused, and leaves one that the operator asked for.
func (r *Registry) ResumeAfterNewCredentials(ctx context.Context, name string) error {
	return r.changePause(ctx, name, func(tx *db.Tx, t *Target, pause storedPause) error {
		if pause.by == byOperator {
			return nil
		}
		return t.endPause(tx)
	})
}

// PauseOnNotice pauses a target for something that it says happened at an earlier time, unless it has been
// resumed or given credentials since then. A pause that the operator asked for stays as it is.
func (r *Registry) PauseOnNotice(ctx context.Context, name, reason string, happenedAt time.Time) error {
	return r.changePause(ctx, name, func(tx *db.Tx, t *Target, pause storedPause) error {
		if pause.by == byOperator || pause.resumedAt.After(happenedAt) {
			return nil
		}
		tx.OnCommit(func() {
			t.Lane.Pause()
			t.logPause(reason, "")
		})
		return savePause(tx, name, byNotice, reason)
	})
}

// changePause runs change with the stored pause, which no other goroutine or process changes meanwhile.
func (r *Registry) changePause(ctx context.Context, name string, change func(*db.Tx, *Target, storedPause) error) error {
	t, err := r.Get(name)
	if err != nil {
		return err
	}
	t.pausing.Lock()
	defer t.pausing.Unlock()
	return r.DB.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Lock("pause " + name); err != nil {
			return err
		}
		pause, err := loadPause(tx.Reader, name)
		if err != nil {
			return err
		}
		tx.Signal(signalPause, name)
		return change(tx, t, pause)
	})
}

func (t *Target) endPause(tx *db.Tx) error {
	tx.OnCommit(t.Lane.Resume)
	if err := savePause(tx, t.Name, "", ""); err != nil {
		return err
	}
	return tx.Exec(`UPDATE targets SET resumed_at = $2 WHERE name = $1`, t.Name, time.Now())
}

// pauseAfterRefusal stops the lane of a target that refuses everything. It does so even
// if the pause cannot be stored, since more requests could get a shop locked.
func (t *Target) pauseAfterRefusal(reason, requestID string) {
	t.pausing.Lock()
	defer t.pausing.Unlock()
	if t.Lane.Status().Paused {
		return
	}
	t.Lane.Pause()
	t.logPause(reason, requestID)
	err := t.registry.DB.Write(context.Background(), func(tx *db.Tx) error {
		// The operator may have paused it through another process, or another process may own it by now.
		return tx.Exec(`UPDATE targets SET paused_by = $3, pause_reason = $4 WHERE name = $1 AND fence = $2 AND paused_by <> $5`,
			t.Name, t.fence, byTarget, reason, byOperator)
	})
	if err != nil {
		t.Log.Error("could not store the pause", "error", err)
	}
}

func (t *Target) logPause(reason, requestID string) {
	t.Log.Error("target is paused; mend the cause, then resume it", "reason", reason, "request_id", requestID)
}

// followPauses brings the lanes into line with the pauses that other processes have stored or ended.
// It looks at one target, or with no name at all that this process owns.
func (r *Registry) followPauses(ctx context.Context, name string) error {
	pauses, err := Pauses(r.DB.Read(ctx))
	if err != nil {
		return fmt.Errorf("read the pauses: %w", err)
	}
	isPaused := map[string]bool{}
	for _, pause := range pauses {
		isPaused[pause.Target] = true
	}
	for _, t := range r.targets.All() {
		if (name == "" || name == t.Name) && t.isOwned() && isPaused[t.Name] != t.Lane.Status().Paused {
			err = errors.Join(err, t.followPause(ctx))
		}
	}
	return err
}

func (t *Target) followPause(ctx context.Context) error {
	t.pausing.Lock()
	defer t.pausing.Unlock()
	pause, err := loadPause(t.registry.DB.Read(ctx), t.Name)
	switch {
	case err != nil:
		return err
	case pause.by != "":
		t.Lane.Pause()
	case t.Lane.Status().Paused:
		t.Lane.Resume()
	}
	return nil
}

type storedPause struct {
	by, reason string    // both empty if the target is not paused
	resumedAt  time.Time // when it was last resumed, or given credentials
}

// id tells a pause from an earlier one with the same reason, and from itself with another reason.
func (p storedPause) id() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %s", p.resumedAt.UnixMicro(), p.reason)))
}

func loadPause(r db.Reader, name string) (pause storedPause, err error) {
	err = r.Query(`SELECT paused_by, pause_reason, resumed_at FROM targets WHERE name = $1`, name).Scan(&pause.by, &pause.reason, &pause.resumedAt)
	if err := db.Optional(err); err != nil {
		return pause, fmt.Errorf("read the pause of %s: %w", name, err)
	}
	return pause, nil
}

func savePause(tx *db.Tx, name, by, reason string) error {
	return tx.Exec(`
		INSERT INTO targets (name, paused_by, pause_reason) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET paused_by = excluded.paused_by, pause_reason = excluded.pause_reason`, name, by, reason)
}
