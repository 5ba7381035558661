package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	watchEvery = 30 * time.Second
	// resolveAfter is how long a problem must be absent before its alert is resolved, so that a problem
	// that comes and goes makes one alert.
	resolveAfter = 5 * time.Minute
	// remindAfter is how old an alert must be before a worsening of its problem raises it again.
	remindAfter = 24 * time.Hour
)

// alertKey identifies one problem, and its alert, for as long as the problem lasts.
type alertKey struct{ kind, target, subject string }

func (c alertKey) String() string { return strings.TrimSuffix(c.kind+":"+c.target+":"+c.subject, ":") }

// problem is something that is wrong at present, and may deserve an alert.
type problem struct {
	alertKey
	title, detail string
	gracePeriod   time.Duration // how long the problem may last without an alert
	latest        time.Time     // when the problem last got worse, if that is known
	isMinor       bool          // the dashboard shows it, but it raises no alert
	cause         string        // see sharedCause
	concern       Concern
}

// alert is the stored record of a problem, from when the problem is noticed until it is resolved.
type alert struct {
	alertKey
	title, detail, cause           string
	noticedAt, raisedAt, clearedAt time.Time
}

func (a *alert) isRaised() bool { return !a.raisedAt.IsZero() }

// advance updates an alert with the present state of its problem, which is nil if the problem is absent. It reports
// whether the alert is due to be raised, and whether it is finished and can be deleted.
func (a *alert) advance(t *problem, now time.Time) (isDue, isFinished bool) {
	switch {
	case t == nil && !a.isRaised():
		return false, true
	case t == nil && a.clearedAt.IsZero():
		a.clearedAt = now
		return false, false
	case t == nil:
		return false, now.Sub(a.clearedAt) >= resolveAfter
	}
	a.title, a.detail, a.clearedAt = t.title, t.detail, time.Time{}
	if a.isRaised() {
		return t.latest.Sub(a.raisedAt) > remindAfter, false
	}
	return now.Sub(a.noticedAt) >= t.gracePeriod, false
}

// Watch starts the loop that raises alerts. It does nothing if the config has no URL for alerts.
func (m *Monitor) Watch() {
	if m.Config().Alerts.URL == "" {
		return
	}
	m.watcher.Start(context.Background(), loop.Service{
		Pass:   m.Targets.IfOwner(AlertTarget, func(ctx context.Context) (time.Time, error) { return time.Now().Add(watchEvery), m.updateAlerts(ctx) }),
		Failed: func(err error) { m.Log.Error("could not look for trouble to alert on", "error", err) },
		Retry:  watchEvery,
	})
}

// StopWatching ends what Watch began.
func (m *Monitor) StopWatching() { m.watcher.Stop() }

// Wake tells the monitor that this process has taken a target over. The owner of AlertTarget raises the alerts.
func (m *Monitor) Wake(name string) {
	if name == AlertTarget {
		m.watcher.Wake()
	}
}

// updateAlerts compares the present problems with the stored alerts. It commits each message together with the record
// that it was sent, so that neither a crash nor a second process repeats a message.
func (m *Monitor) updateAlerts(ctx context.Context) error {
	known, err := loadAlerts(m.DB.Read(ctx))
	if err != nil {
		return fmt.Errorf("load the alerts: %w", err)
	}
	problems, err := m.findProblems(ctx, known)
	if err != nil || len(problems)+len(known) == 0 {
		return err
	}
	return m.DB.Write(ctx, func(tx *db.Tx) error {
		if err := target.Lock(tx, AlertTarget); err != nil {
			return fmt.Errorf("lock the alerts: %w", err)
		}
		alerts, err := loadAlerts(tx.Reader)
		if err != nil {
			return fmt.Errorf("load the alerts: %w", err)
		}
		return m.advanceAlerts(tx, alerts, problems)
	})
}

// advanceAlerts advances the stored alerts and those of new problems, queues the messages about them, and stores or
// deletes each.
func (m *Monitor) advanceAlerts(tx *db.Tx, stored map[alertKey]*alert, problems []problem) error {
	now, alerts, present := time.Now(), map[alertKey]*alert{}, map[alertKey]*problem{}
	for key, a := range stored {
		copied := *a
		alerts[key] = &copied
	}
	for _, p := range problems {
		if alerts[p.alertKey] == nil {
			alerts[p.alertKey] = &alert{alertKey: p.alertKey, noticedAt: now}
		}
		alerts[p.alertKey].cause, present[p.alertKey] = p.cause, &p
	}
	for _, group := range groupAlerts(alerts) {
		message, finished := group.advance(present, now)
		if message != "" {
			if err := m.announce(tx, group[0], message); err != nil {
				return fmt.Errorf("queue an alert: %w", err)
			}
		}
		for _, a := range group {
			if err := saveAlert(tx, a, stored[a.alertKey], slices.Contains(finished, a)); err != nil {
				return fmt.Errorf("store an alert: %w", err)
			}
		}
	}
	return nil
}

func (m *Monitor) announce(tx *db.Tx, a *alert, message string) error {
	draft, err := m.Outbox.Prepare(chatMessage(message, a.groupKey()))
	if err != nil {
		return err
	}
	tx.OnCommit(func() {
		m.Log.Warn("alert", "kind", a.kind, "target", a.target, "title", a.title, "resolved", strings.HasPrefix(message, resolvedPrefix))
	})
	_, err = m.Outbox.Enqueue(tx, draft)
	return err
}

// saveAlert stores or deletes an alert. before is nil if the alert is new.
func saveAlert(tx *db.Tx, a, before *alert, isFinished bool) error {
	switch {
	case isFinished:
		return tx.Exec(`DELETE FROM alerts WHERE kind = $1 AND target = $2 AND subject = $3`, a.kind, a.target, a.subject)
	case before != nil && *a == *before:
		return nil
	}
	return tx.Exec(`
		INSERT INTO alerts (kind, target, subject, title, detail, noticed_at, raised_at, cleared_at, cause) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (kind, target, subject) DO UPDATE SET title = $4, detail = $5, raised_at = $7, cleared_at = $8, cause = $9`,
		a.kind, a.target, a.subject, a.title, a.detail, a.noticedAt, a.raisedAt, a.clearedAt, a.cause)
}

func loadAlerts(r db.Reader) (map[alertKey]*alert, error) {
	all, err := db.All(r.Query(`SELECT kind, target, subject, title, detail, noticed_at, raised_at, cleared_at, cause FROM alerts`),
		func(a *alert) []any {
			return []any{&a.kind, &a.target, &a.subject, &a.title, &a.detail, &a.noticedAt, &a.raisedAt, &a.clearedAt, &a.cause}
		})
	alerts := map[alertKey]*alert{}
	for _, a := range all {
		alerts[a.alertKey] = &a
	}
	return alerts, err
}

// Alerts returns the alerts that have been raised and not resolved, the oldest first. Shops that share a cause have one.
func (m *Monitor) Alerts(ctx context.Context) ([]api.Alert, error) {
	views := []api.Alert{}
	if m.Config().Alerts.URL == "" {
		return views, nil // without a URL, stored alerts are not kept up to date
	}
	alerts, err := loadAlerts(m.DB.Read(ctx))
	maps.DeleteFunc(alerts, func(_ alertKey, a *alert) bool { return !a.isRaised() })
	for _, group := range groupAlerts(alerts) {
		if present := group.where(func(a *alert) bool { return a.clearedAt.IsZero() }); len(present) > 0 {
			group = present
		}
		first := group[0]
		view := api.Alert{Kind: first.kind, Target: first.target, Targets: group.targets(), Since: first.noticedAt, ClearedAt: first.clearedAt}
		view.Title, view.Detail = group.describe()
		views = append(views, view)
	}
	return views, err
}

// TestAlert queues a message that shows whether alerts arrive, and returns its write.
func (m *Monitor) TestAlert(ctx context.Context) (int64, error) {
	if m.Config().Alerts.URL == "" {
		return 0, usererr.New(usererr.ErrInvalid, "alerts have nowhere to go; set url in the config's [alerts] section")
	}
	draft, err := m.Outbox.Prepare(chatMessage("This is a test. Waybill's alerts will come here.", "test"))
	if err != nil {
		return 0, err
	}
	receipt, err := m.Outbox.Accept(ctx, draft)
	return receipt.ID, err
}
