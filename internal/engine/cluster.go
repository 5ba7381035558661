package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/waybill/waybill/internal/core/cluster"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/targetstore"
)

func openDatabase(ctx context.Context, cfg *config.Config, advertise string) (*db.DB, error) {
	if advertise != "" && db.CanShare(cfg.Database) {
		return db.Share(ctx, cfg.Database, cluster.NewName())
	}
	return db.Open(ctx, cfg.Database)
}

// wireCluster makes this process a node, if it shares its database.
func (e *Engine) wireCluster(advertise string) {
	if e.DB.Name() == "" {
		return
	}
	e.Node = cluster.New(cluster.Parts{DB: e.DB, Targets: func() *target.Registry { return e.Targets }, Log: e.Log, Address: advertise, Config: e.Config, Dial: e.Dial})
	e.DB.OnSignal(targetstore.Signal, func(ctx context.Context, _ string) error {
		if e.Targets.Stopping() {
			return nil
		}
		return e.changeTargets(ctx, "", func(context.Context) error { return nil })
	})
}

// reloadAddedTargets applies the additions, changes and removals of targets that other nodes have stored.
func (e *Engine) reloadAddedTargets(ctx context.Context) error {
	if e.Node == nil {
		return nil
	}
	changes, revision, err := e.added.Since(ctx, e.added.revision)
	for name, settings := range changes {
		switch _, known := e.added.settings[name]; {
		case settings == nil && known:
			err = errors.Join(err, e.unloadTarget(ctx, name, nil))
		case settings != nil && !reflect.DeepEqual(*settings, e.added.settings[name]):
			err = errors.Join(err, e.applySettings(ctx, name, *settings, false))
		}
	}
	if err != nil {
		return fmt.Errorf("take up another node's change to the targets: %w", err)
	}
	e.added.revision = revision
	return nil
}
