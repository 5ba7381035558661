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
}

// alert is the stored record of a problem, from when the problem is noticed until it is resolved.
type alert struct {
	alertKey
	title, detail                  string
	noticedAt, raisedAt, clearedAt time.Time
}

// advance updates an alert with the present state of its problem, which is nil if the problem is absent. It returns the
// message to send, if any, and whether the alert is finished and can be deleted.
func (a *alert) advance(t *problem, now time.Time) (announcement string, resolved bool) {
	raised := !a.raisedAt.IsZero()
	switch {
	case t == nil && !raised:
		return "", true
	case t == nil && a.clearedAt.IsZero():
		a.clearedAt = now
	case t == nil && now.Sub(a.clearedAt) >= resolveAfter:
		return "✅ Resolved: " + a.title, true
	case t != nil:
		a.title, a.detail, a.clearedAt = t.title, t.detail, time.Time{}
		if !raised && now.Sub(a.noticedAt) >= t.gracePeriod || raised && t.latest.Sub(a.raisedAt) > remindAfter {
			a.raisedAt = now
			return "🚨 " + a.title + "\n" + a.detail, false
		}
	}
	return "", false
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
		for _, t := range problems {
			a, found := alerts[t.alertKey]
			delete(alerts, t.alertKey)
			if !found {
				a = alert{alertKey: t.alertKey, noticedAt: time.Now()}
			}
			if err := m.advanceAndSave(tx, a, &t); err != nil {
				return err
			}
		}
		for _, a := range alerts {
			if err := m.advanceAndSave(tx, a, nil); err != nil {
				return err
			}
		}
		return nil
	})
}

// advanceAndSave advances one alert, queues any message about it, and stores or deletes it.
func (m *Monitor) advanceAndSave(tx *db.Tx, a alert, t *problem) error {
	before := a
	announcement, resolved := a.advance(t, time.Now())
	if announcement != "" {
		draft, err := m.Outbox.Prepare(chatMessage(announcement, a.String()))
		if err == nil {
			_, err = m.Outbox.Enqueue(tx, draft)
		}
		if err != nil {
			return err
		}
		tx.OnCommit(func() {
			m.Log.Warn("alert", "kind", a.kind, "target", a.target, "title", a.title, "resolved", resolved)
		})
	}
	switch {
	case resolved:
		return tx.Exec(`DELETE FROM alerts WHERE kind = $1 AND target = $2 AND subject = $3`, a.kind, a.target, a.subject)
	case a == before:
		return nil
	}
	return tx.Exec(`
		INSERT INTO alerts (kind, target, subject, title, detail, noticed_at, raised_at, cleared_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (kind, target, subject) DO UPDATE SET title = $4, detail = $5, raised_at = $7, cleared_at = $8`,
		a.kind, a.target, a.subject, a.title, a.detail, a.noticedAt, a.raisedAt, a.clearedAt)
}

func loadAlerts(r db.Reader) (map[alertKey]alert, error) {
	all, err := db.All(r.Query(`SELECT kind, target, subject, title, detail, noticed_at, raised_at, cleared_at FROM alerts`),
		func(a *alert) []any {
			return []any{&a.kind, &a.target, &a.subject, &a.title, &a.detail, &a.noticedAt, &a.raisedAt, &a.clearedAt}
		})
	alerts := map[alertKey]alert{}
	for _, a := range all {
		alerts[a.alertKey] = a
	}
	return alerts, err
}

// Alerts returns the alerts that have been raised and not resolved, the oldest first.
func (m *Monitor) Alerts(ctx context.Context) ([]api.Alert, error) {
	views := []api.Alert{}
	if m.Config().Alerts.URL == "" {
		return views, nil // without a URL, stored alerts are not kept up to date
	}
	alerts, err := loadAlerts(m.DB.Read(ctx))
	for _, a := range slices.SortedFunc(maps.Values(alerts), func(a, b alert) int { return a.noticedAt.Compare(b.noticedAt) }) {
		if !a.raisedAt.IsZero() {
			views = append(views, api.Alert{Kind: a.kind, Target: a.target, Title: a.title, Detail: a.detail, Since: a.noticedAt, ClearedAt: a.clearedAt})
		}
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
