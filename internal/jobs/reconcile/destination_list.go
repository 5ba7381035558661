package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/providers/rest"
)

var errRepeatedPage = errors.New("a page holds only records already listed; check cursor_param")

// listPage is one page of a route's compare list, as it is to be stored.
type listPage struct {
	route   string
	records []listedRecord
	keyless int // the records that were left out, as they have no key
	isLast  bool
}

type listedRecord struct {
	key, copyID string
	fields      []string
}

// readListPage reads the page at a position, and moves that on. keep gives what is to be stored of each record.
func (r *Reconciler) readListPage(ctx context.Context, d *destination, path *string, progress *rest.Progress,
	keep func(key string, record []byte) (storedKey string, fields []string),
) (listPage, error) {
	walk := d.listing.Walk(r.Config().Targets[d.To].URL, nil)
	walk.Path, walk.Progress = *path, *progress
	read, err := walk.Next(ctx, r.Targets, target.Read{Target: d.To, Priority: lane.Low})
	if err != nil {
		return listPage{}, fmt.Errorf("routes.%s.compare: %w", d.name, err)
	}
	*path, *progress = walk.Path, walk.Progress

	page, alike := listPage{route: d.name, isLast: read.IsLast}, map[string]int{}
	for _, item := range read.Items {
		key := d.key([]byte(item.Raw))
		if key == "" {
			page.keyless++
			continue
		}
		// The destination's own id tells a duplicate from one record that appears on two pages.
		own := digest([]byte(cmp.Or(item.Get("id").Raw, item.Raw)))
		alike[own]++
		key, fields := keep(key, []byte(item.Raw))
		page.records = append(page.records, listedRecord{sightingKey(key), fmt.Sprint(own, alike[own]), fields})
	}
	return page, nil
}

// save stores the page's records under a label, and returns how many of them are new.
func (page listPage) save(tx *db.Tx, runID int64, label string) (added int, err error) {
	for _, record := range page.records {
		isNew, err := saveListed(tx, runID, label, record)
		if err != nil {
			return 0, err
		}
		if isNew {
			added++
		}
	}
	if len(page.records) > 0 && added == 0 && !page.isLast {
		return 0, fmt.Errorf("routes.%s.compare: %w", page.route, errRepeatedPage)
	}
	return added, nil
}

func saveListed(tx *db.Tx, runID int64, label string, record listedRecord) (isNew bool, err error) {
	err = tx.Query(`INSERT INTO sightings (run_id, route, key, copy, fields) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING TRUE`,
		runID, label, record.key, record.copyID, db.JSON{Of: record.fields}).Scan(&isNew)
	if db.Optional(err) != nil {
		return false, fmt.Errorf("record that a record was listed: %w", err)
	}
	return isNew, nil
}

// listedFields returns the stored fields of each record that has a key.
func listedFields(r db.Reader, runID int64, label, key string) ([][]string, error) {
	all, err := db.All(r.Query(`SELECT fields FROM sightings WHERE run_id = $1 AND route = $2 AND key = $3 ORDER BY copy`, runID, label, key),
		func(fields *[]string) []any { return []any{db.JSON{Of: fields}} })
	if err != nil {
		return nil, fmt.Errorf("read the destination's records of %s: %w", key, err)
	}
	return all, nil
}
