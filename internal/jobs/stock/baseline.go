package stock

import (
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
)

// maxMoves is how many moves a baseline keeps. The file of an older move is still refused, because its count is
// older than the last.
const maxMoves = 20

// baseline is what Waybill remembers of one quantity between runs.
type baseline struct {
	// Known is the quantity that the source last knew. With --on-conflict delta it can differ from the shop's.
	Known       *int               `json:"known,omitempty"`
	CountedAt   time.Time          `json:"-"`
	Moves       []move             `json:"moves,omitempty"` // oldest first
	Steady      *steadyQuantity    `json:"sighting,omitempty"`
	Unconfirmed *unconfirmedChange `json:"offer,omitempty"`
	// ChangedBy is the id of the last run that set the quantity and has not been undone, or 0.
	ChangedBy int64 `json:"changed_by,omitempty"`
	// SetAt is the latest time at which that run's change can have landed, or an undo can have restored it. It is zero
	// if that is not known, or if the level is known to have changed since.
	SetAt time.Time `json:"set_at,omitzero"`
}

// move records an applied row that gave its own starting quantity. The shop may well return to that quantity, so
// comparing quantities cannot tell whether the row has been applied.
type move struct {
	From      int       `json:"from"`
	To        int       `json:"to"`
	File      string    `json:"file"`
	CountedAt time.Time `json:"counted_at"`
}

// steadyQuantity is a quantity that the shop has had at every run since a time, while the source has had another.
type steadyQuantity struct {
	Quantity int       `json:"quantity"`
	Since    time.Time `json:"since"`
}

// unconfirmedChange is a change that has been handed to the outbox. It stays in the baseline until its outcome is
// known.
type unconfirmedChange struct {
	Run    int64       `json:"run,omitempty"`
	Write  int64       `json:"write"`
	From   level       `json:"from"`
	To     int         `json:"to"`
	Want   int         `json:"want"`
	Move   *move       `json:"move,omitempty"`
	Undoes *sentChange `json:"undoes,omitempty"`

	landedBy time.Time // zero until the write's end has been seen
}

// noteEnd records the latest time at which the change can have landed.
func (o *unconfirmedChange) noteEnd(w *outbox.Write) {
	o.landedBy = w.EndedAt
	if w.State != outbox.Done && w.SettlesAt().After(w.EndedAt) {
		o.landedBy = w.SettlesAt()
	}
}

// accept records that the shop has applied the source's quantity, and the move if the row was one.
func (b *baseline) accept(want int, m *move) {
	switch o := b.Unconfirmed; {
	case o == nil:
	case o.Undoes != nil:
		b.revert(o.Undoes)
		if !o.Undoes.WasTouched {
			b.SetAt = o.landedBy
		}
	default:
		b.ChangedBy, b.SetAt = o.Run, o.landedBy
	}
	b.Known, b.Steady, b.Unconfirmed = &want, nil, nil
	if m != nil && !b.hasApplied(m.File) {
		b.Moves = append(b.Moves[max(len(b.Moves)+1-maxMoves, 0):], *m)
	}
}

// revert records that a change has been undone. The source's next count is then weighed as if the change had never
// been made, and the change's own file could be applied again.
func (b *baseline) revert(c *sentChange) {
	b.Known, b.ChangedBy, b.SetAt, b.Steady = &c.Known, c.ChangedBy, time.Time{}, nil
	b.Moves = slices.DeleteFunc(b.Moves, func(m move) bool { return m.File == c.MoveFile })
}

func (b *baseline) hasApplied(file string) bool {
	return slices.ContainsFunc(b.Moves, func(m move) bool { return m.File == file })
}

// loadBaseline returns the baseline of one of a level's quantities, available or on hand. Its CountedAt is the
// newer of the two quantities' times, since setting either changes the other.
func loadBaseline(r db.Reader, target, level, name string) (b baseline, err error) {
	type named struct {
		baseline
		name string
	}
	both, err := db.All(r.Query(`SELECT name, quantity, counted_at, moves, sighting, offer, changed_by, set_at FROM stock_baselines WHERE target = $1 AND level = $2`, target, db.Shorten(level)),
		func(n *named) []any {
			return []any{&n.name, &n.Known, &n.CountedAt, db.JSON{Of: &n.Moves}, db.JSON{Of: &n.Steady}, db.JSON{Of: &n.Unconfirmed}, &n.ChangedBy, &n.SetAt}
		})
	if err != nil {
		return b, fmt.Errorf("read the baseline of %s: %w", level, err)
	}
	var newest time.Time
	for _, n := range both {
		if n.name == name {
			b = n.baseline
		}
		if n.CountedAt.After(newest) {
			newest = n.CountedAt
		}
	}
	b.CountedAt = newest
	return b, nil
}

// saveBaselines stores the baselines of tasks. An undo is no count and has no time, so it leaves theirs as they are.
func (j *job) saveBaselines(tx *db.Tx, tasks []task) error {
	for _, t := range tasks {
		var write int64
		if t.Base.Unconfirmed != nil {
			write = t.Base.Unconfirmed.Write
		}
		err := tx.Exec(`
			INSERT INTO stock_baselines (target, level, name, quantity, counted_at, moves, sighting, offer_write, offer, changed_by, set_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
			ON CONFLICT (target, level, name) DO UPDATE SET quantity = $4, moves = $6, sighting = $7, offer_write = $8, offer = $9, changed_by = $10, set_at = $11,
				counted_at = CASE WHEN $5 > stock_baselines.counted_at THEN $5 ELSE stock_baselines.counted_at END`,
			j.run.Target, db.Shorten(t.row.Subject), j.in.Policy.QuantityName, t.Base.Known, j.in.Policy.CountedAt,
			db.JSON{Of: t.Base.Moves}, db.JSON{Of: t.Base.Steady}, write, db.JSON{Of: t.Base.Unconfirmed}, t.Base.ChangedBy, t.Base.SetAt)
		if err != nil {
			return fmt.Errorf("store the baseline of %s: %w", t.row.Subject, err)
		}
	}
	return nil
}

// cancelIfResolved cancels a dead letter once no baseline has an unconfirmed change from that write.
func (j *job) cancelIfResolved(tx *db.Tx, write int64) error {
	var inDoubt bool
	err := tx.Query(`SELECT EXISTS (SELECT 1 FROM stock_baselines WHERE offer_write > 0 AND offer_write = $1)`, write).Scan(&inDoubt)
	if err != nil {
		return fmt.Errorf("look for quantities that depend on write %d: %w", write, err)
	}
	if inDoubt {
		return nil
	}
	return j.cancelIfDead(tx, write)
}

// loadVersion returns a counter that grows whenever a run changes the shop's baselines. A run that finds another
// version than it expects has an outdated plan.
func loadVersion(r db.Reader, target string) (version int64, err error) {
	err = r.Query(`SELECT version FROM stock_versions WHERE target = $1`, target).Scan(&version)
	if db.Optional(err) != nil {
		return 0, fmt.Errorf("read the version of the stock baselines: %w", err)
	}
	return version, nil
}

func saveVersion(tx *db.Tx, target string, version int64) error {
	err := tx.Exec(`INSERT INTO stock_versions (target, version) VALUES ($1, $2) ON CONFLICT (target) DO UPDATE SET version = $2`, target, version)
	if err != nil {
		return fmt.Errorf("store the version of the stock baselines: %w", err)
	}
	return nil
}
