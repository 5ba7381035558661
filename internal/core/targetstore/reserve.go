package targetstore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
)

// Reserve ties each name in the config file to its shop, so that no other shop can take the name. A name
// may change shops until it has a history, so that a typo can be mended.
func (s Store) Reserve(ctx context.Context, shops map[string]string) error {
	wanted, err := s.unreserved(ctx, shops)
	if err != nil || len(wanted) == 0 {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			err := tx.Exec(`
				INSERT INTO added_targets (name, identity, sealed) VALUES ($1, $2, '')
				ON CONFLICT (name) DO UPDATE SET identity = excluded.identity WHERE added_targets.sealed = ''`, name, wanted[name])
			if err != nil {
				return fmt.Errorf("reserve the name %s: %w", name, err)
			}
		}
		return nil
	})
}

// CheckReserve returns the refusal that Reserve would give, and stores nothing.
func (s Store) CheckReserve(ctx context.Context, shops map[string]string) error {
	_, err := s.unreserved(ctx, shops)
	return err
}

// unreserved returns those of some names that are not yet tied to their shops.
func (s Store) unreserved(ctx context.Context, shops map[string]string) (map[string]string, error) {
	type reservation struct{ name, shop string }
	reserved, err := db.All(s.DB.Read(ctx).Query(`SELECT name, identity FROM added_targets WHERE sealed = ''`),
		func(row *reservation) []any { return []any{&row.name, &row.shop} })
	if err != nil {
		return nil, fmt.Errorf("read the reserved names: %w", err)
	}
	wanted := maps.Clone(shops)
	for _, was := range reserved {
		switch shop := wanted[was.name]; shop {
		case "":
		case was.shop:
			delete(wanted, was.name)
		default:
			if err := refuseIfUsed(s.DB.Read(ctx), was.name, was.shop, shop); err != nil {
				return nil, err
			}
		}
	}
	return wanted, nil
}

func refuseIfUsed(r db.Reader, name, was, shop string) error {
	used, err := outbox.HasReached(r, name)
	if err == nil && !used {
		used, err = inbox.HasEvents(r, name)
	}
	if err != nil || !used {
		return err
	}
	return usererr.New(usererr.ErrConflict,
		"targets.%s: the database has the history of %s under this name, and %s would get its queue and its keys; give the target another name, or use another database",
		name, was, shop)
}
