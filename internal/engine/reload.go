package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

// A reload has two halves. The first (reload_plan.go) makes every check that a start makes, and changes nothing unless
// all pass. The second, here, puts the new config in force. Only the database can fail it, and it is then tried again
// until it has finished, so the engine never stays between two configs.

// reloadRetry is the wait between tries at a reload that the database has interrupted.
const reloadRetry = time.Second

// Reloaded is what a reload did.
type Reloaded struct {
	Changes []config.Change
	// Unsent counts the writes that each removed target had still to send. They stay queued until it is back.
	Unsent map[string]int
}

// reload is a config that has passed every check, with all that was built from it.
type reload struct {
	config  *config.Config
	routes  *inbox.Routes
	changed []*targetChange // the targets that are new, or have new settings
	removed []string
}

type targetChange struct {
	target.Settings
	hasNewCredentials bool
	// isInForce keeps a second try at the reload from repeating the change, which could end a pause that has begun since.
	isInForce bool
}

// Reload reads the config again and puts it in force, while requests and webhooks go on being taken. A fault in the
// config is a usererr.ErrInvalid, and changes nothing. So is a file whose digest is not wantDigest, unless that is empty.
func (e *Engine) Reload(ctx context.Context, wantDigest string) (done Reloaded, err error) {
	err = e.changeTargets(ctx, "", func(ctx context.Context) (err error) {
		done, err = e.reload(ctx, wantDigest)
		return err
	})
	if err != nil {
		e.Log.Error("could not reload the config", "error", err)
		return done, err
	}
	e.Log.Info("reloaded the config", "config", e.Config().Fingerprint(), "changes", fmt.Sprint(done.Changes))
	for name, count := range done.Unsent {
		e.Log.Warn("a removed target's writes stay queued until it is back", "target", name, "writes", count)
	}
	if keys := e.Config().NeedsRestart; keys != nil {
		e.Log.Warn("some changes need a restart", "keys", keys)
	}
	return done, nil
}

func (e *Engine) reload(ctx context.Context, wantDigest string) (done Reloaded, err error) {
	next, err := e.loadNext(wantDigest)
	if err != nil {
		return done, &ConfigError{err}
	}
	done.Changes = next.ChangesFrom(e.Config())
	if len(done.Changes) == 0 { // Nothing is interrupted, but the file's digest may be new.
		e.config.Store(next)
		return done, nil
	}
	r, err := e.planReload(ctx, next)
	if err != nil {
		return done, err
	}
	e.unfinishedReload = r
	if err := e.finishReload(ctx); err != nil {
		e.reloader.Wake()
		return done, err
	}
	done.Unsent = e.countUnsent(ctx, r.removed)
	return done, nil
}

// countUnsent leaves out a target that has no writes to send, or whose writes cannot be counted. The status lists those too.
func (e *Engine) countUnsent(ctx context.Context, targets []string) map[string]int {
	unsent := map[string]int{}
	for _, name := range targets {
		if open, err := outbox.CountOpen(e.DB.Read(ctx), name); err == nil && open > 0 {
			unsent[name] = open
		}
	}
	return unsent
}

// startReloader starts the loop that finishes a reload after the database has interrupted it.
func (e *Engine) startReloader() {
	e.reloader.Start(context.Background(), loop.Service{
		Pass: func(ctx context.Context) (time.Time, error) {
			return time.Time{}, e.withTargetsLock(ctx, e.finishReload)
		},
		Failed: func(error) {}, // finishReload has logged it.
		Retry:  reloadRetry,
	})
}

// finishReload puts the unfinished reload in force, if there is one. The caller holds targetsLock.
func (e *Engine) finishReload(ctx context.Context) error {
	if e.unfinishedReload == nil {
		return nil
	}
	if err := e.applyReload(ctx, e.unfinishedReload); err != nil {
		e.Log.Error("the reload was interrupted; it will be tried again", "error", err)
		return usererr.New(usererr.ErrUnavailable, "the config is valid, but is only partly in force; Waybill goes on trying, and its log has the cause")
	}
	e.unfinishedReload = nil
	return nil
}

// applyReload may be repeated after any failure. Targets come before the routes that write to them, and routes before the
// config that sends webhooks to them. What the new config lacks goes last, once nothing leads to it.
func (e *Engine) applyReload(ctx context.Context, r *reload) error {
	// Runs and polls start again from what they have stored, so no iteration or listing sees two configs.
	e.Runner.Suspend()
	defer e.Runner.Start()
	e.stopSchedules()

	for _, change := range r.changed {
		if change.isInForce {
			continue
		}
		if err := e.putChangedTarget(ctx, r.config, change); err != nil {
			return err
		}
		change.isInForce = true
	}
	// As in Start, a reconciliation's first window must begin no later than its routes do.
	if err := e.Reconciler.Replace(ctx, r.config); err != nil {
		return err
	}
	if err := e.Inbox.PutAll(ctx, r.routes); err != nil {
		return err
	}
	e.config.Store(r.config)
	if e.Node != nil {
		e.Node.AnnounceConfig()
	}
	e.Syncs.Bulk.Wake() // A shop that is back may have bulk jobs.
	e.Inbox.RemoveOthers(r.routes)
	if err := e.startSchedules(ctx); err != nil {
		return err
	}
	for _, name := range r.removed {
		err := e.Targets.Remove(ctx, name)
		e.closeTokens(ctx, name)
		if err != nil {
			return fmt.Errorf("release target %s: %w", name, err)
		}
	}
	return nil
}

func (e *Engine) putChangedTarget(ctx context.Context, cfg *config.Config, change *targetChange) error {
	if !change.Internal {
		if err := e.openTokens(ctx, &change.Settings, cfg.Targets[change.Name]); err != nil {
			return err
		}
	}
	if err := e.Targets.Put(ctx, change.Settings); err != nil {
		return fmt.Errorf("give target %s its settings: %w", change.Name, err)
	}
	// Only the owner sends, so only its credentials can end a pause.
	if change.hasNewCredentials && e.Targets.Owns(change.Name) {
		return e.Targets.ResumeAfterNewCredentials(ctx, change.Name)
	}
	return nil
}
