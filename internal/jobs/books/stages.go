package books

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// The stages of a check, in order. The ERP is read before the shop, so that whatever happens between the two reads
// looks like a record on its way, and never like one that the shop lacks.
const (
	stageReadERP     = "reading the ERP"
	stageReadShop    = "reading the shop"
	stageMatch       = "matching"
	stageMatchOthers = "looking up the ERP's other orders"
)

// lookUpSize is how many orders one iteration looks up in the shop. It keeps a search by name short.
const lookUpSize = 50

// checkpoint is how far a check has got, with its sums so far.
type checkpoint struct {
	run.Position
	tally
	Facts shopFacts `json:"shop"`
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Kinds []kind    `json:"kinds,omitempty"`
	// BeganAt is a time before any of the ERP was read.
	BeganAt     time.Time `json:"began_at,omitzero"`
	KindsRead   int       `json:"kinds_read,omitempty"`
	RecordsRead int       `json:"records_read,omitempty"`
	IDLengths   idLengths `json:"id_lengths"`
	Rows        int       `json:"rows,omitempty"` // how many differences are stored, with the explained ones
	// HasNegativeRefunds means that most of the ERP's refunds are negative. One with the other sign is then a difference.
	HasNegativeRefunds bool `json:"negative_refunds,omitempty"`
	// IsIncomplete means that the shop may be hiding some of the period's payments or refunds.
	IsIncomplete bool `json:"incomplete,omitempty"`
}

// check holds a run's decoded input and checkpoint for the length of one iteration.
type check struct {
	*Service
	checkpoint
	run      *run.Run
	input    input
	settings *config.Books
	shop     shopify.Client
	period   period
	// records holds the ERP's side by referenceKey, and orders the shop's by id. Each item is removed once it is matched.
	records run.Spill[record]
	orders  run.Spill[order]
}

func (s *Service) advance(ctx context.Context, r *run.Run) (progress run.Progress, err error) {
	c := &check{Service: s, run: r, records: run.NewSpill[record](s.Runner, r, "erp"), orders: run.NewSpill[order](s.Runner, r, "shop")}
	if err := r.Decode(&c.input, &c.checkpoint); err != nil {
		return progress, err
	}
	c.settings, err = s.section(r.Name)
	if err != nil {
		return progress, err
	}
	c.shop, err = s.Shop(r.Target)
	if err != nil {
		return progress, err
	}
	c.period = period{first: c.First, last: c.Last}
	c.period.zone, err = time.LoadLocation(c.Facts.Zone)
	if err != nil {
		return progress, fmt.Errorf("read the shop's time zone: %w", err)
	}
	return run.Stages{
		run.FirstStage: c.begin, stageReadERP: c.readERP, stageReadShop: c.readShop, stageMatch: c.matchOrders, stageMatchOthers: c.matchOthers,
	}.Advance(ctx, c.Stage, &c.checkpoint)
}

// begin is the stage that settles the period, in the shop's time zone.
func (c *check) begin(ctx context.Context) (progress run.Progress, err error) {
	facts, err := readShopFacts(ctx, c.shop)
	if err != nil {
		return progress, err
	}
	zone, err := time.LoadLocation(facts.Zone)
	if err != nil {
		return progress, fmt.Errorf("read the shop's time zone: %w", err)
	}
	p, err := periodOf(c.input.BooksOptions, c.settings.Days, c.run.CreatedAt.In(zone))
	if err != nil {
		return progress, err
	}
	c.Facts, c.First, c.Last, c.BeganAt = facts, p.first, p.last, time.Now()
	c.Kinds = kindsOf(c.settings, c.input.BooksOptions)
	if len(c.Kinds) == 0 {
		return progress, fmt.Errorf("[books.%s] no longer has a listing", c.run.Name)
	}
	if c.BeganAt.Before(p.end()) {
		c.Notes = append(c.Notes, "the period has not ended")
	}
	c.Enter(stageReadERP)
	return progress, facts.checkVisible(p, c.BeganAt)
}

// readERP is the stage that stores the ERP's records, one listing or file at a time.
func (c *check) readERP(ctx context.Context) (progress run.Progress, err error) {
	k, sumOfSigns := c.Kinds[c.KindsRead], 0
	c.RecordsRead, err = c.records.FillAfter(ctx, c.RecordsRead, func(store func(string, record) error) error {
		put := func(key string, r record) error {
			r.Kind = k
			sumOfSigns += r.Amount.Sign()
			return store(key, r)
		}
		if file, hasFile := c.input.Files[string(k)]; hasFile {
			return c.readFile(ctx, file, c.period, put)
		}
		return inListing(c.run.Name, k, c.readListing(ctx, k, put))
	})
	if k == refunds {
		c.HasNegativeRefunds = sumOfSigns < 0
	}
	c.KindsRead++
	if c.KindsRead == len(c.Kinds) {
		c.Enter(stageReadShop)
	}
	return progress, err
}

// readShop is the stage that stores the shop's orders, from one bulk query.
func (c *check) readShop(ctx context.Context) (progress run.Progress, err error) {
	err = c.bulk.Export(ctx, c.run, exportQuery(c.period), func(result io.Reader) error {
		return c.orders.Fill(ctx, func(put func(string, order) error) error {
			return bulk.EachObject(result, func(node gjson.Result) error {
				o, err := readOrder(node)
				if err != nil {
					return err
				}
				c.IDLengths.observe(o)
				return put(o.ID, o)
			})
		})
	})
	if err != nil {
		return progress, fmt.Errorf("export the shop's orders: %w", err)
	}
	// The oldest orders may have passed out of sight since the run began, and the app may have lost its scope.
	c.Facts.SeesAllOrders, err = c.shop.SeesAllOrders(ctx)
	if err != nil {
		return progress, fmt.Errorf("read the app's scopes: %w", err)
	}
	// An old order cannot have been placed in a period that is in sight, but it can have been paid or refunded in it.
	if slices.ContainsFunc(c.Kinds, func(k kind) bool { return k != orders }) {
		c.IsIncomplete, err = c.Facts.hasHiddenOrders(ctx, c.shop)
		if err != nil {
			return progress, err
		}
	}
	c.Enter(stageMatch)
	return progress, c.Facts.checkVisible(c.period, time.Now())
}

// matchOrders is the stage that matches the exported orders, a chunk at a time.
func (c *check) matchOrders(ctx context.Context) (run.Progress, error) {
	groups, err := c.orders.Groups(ctx, c.After, run.ChunkSize)
	if err != nil || len(groups) == 0 {
		c.Enter(stageMatchOthers)
		return run.Progress{}, err
	}
	var chunk []order
	var ids []string
	for _, group := range groups {
		chunk, ids = append(chunk, group.Items[0]), append(ids, group.Key)
		c.After = group.Number
	}
	commit, err := c.matchChunk(ctx, chunk, nil)
	return run.Progress{Commit: func(tx *db.Tx) error {
		if err := c.orders.Remove(tx, ids); err != nil {
			return err
		}
		return commit(tx)
	}}, err
}

// matchOthers is the stage for the records that belong to no exported order. Each is of an order from another period,
// or of one that the shop does not have, and only the shop can say which.
func (c *check) matchOthers(ctx context.Context) (run.Progress, error) {
	groups, err := c.records.Groups(ctx, c.After, lookUpSize)
	if err != nil || len(groups) == 0 {
		return run.Progress{Finished: true}, err
	}
	var keys, sought []string
	for _, group := range groups {
		keys = append(keys, group.Key)
		c.After = group.Number
		if slices.ContainsFunc(group.Items, func(r record) bool { return r.Dating != datedOutside }) {
			sought = append(sought, group.Key)
		}
	}
	found, err := c.lookUpOrders(ctx, sought)
	if err != nil {
		return run.Progress{}, err
	}
	commit, err := c.matchChunk(ctx, found, keys)
	return run.Progress{Commit: commit}, err
}

// matchChunk matches some orders with their records. Any records that are then left under otherKeys name an order that
// the shop does not have. It returns the function that stores the differences and removes the records.
func (c *check) matchChunk(ctx context.Context, chunk []order, otherKeys []string) (commit func(*db.Tx) error, err error) {
	keys := slices.Clone(otherKeys)
	for _, o := range chunk {
		keys = append(keys, c.IDLengths.keysOf(o)...)
	}
	unmatched, err := c.records.GetEach(ctx, keys)
	if err != nil {
		return nil, err
	}
	keys = slices.Collect(maps.Keys(unmatched))

	var rows []run.Row
	matchOne := func(o order, keys ...string) error {
		var records []record
		for _, key := range keys {
			records = append(records, unmatched[key]...)
			delete(unmatched, key)
		}
		differences, err := c.differencesOf(ctx, o, records)
		rows = append(rows, differences...)
		return err
	}
	for _, o := range chunk {
		if err := matchOne(o, c.IDLengths.keysOf(o)...); err != nil {
			return nil, err
		}
	}
	for _, key := range otherKeys {
		if err := matchOne(order{Currency: c.Facts.Currency}, key); err != nil {
			return nil, err
		}
	}
	return func(tx *db.Tx) error {
		if err := c.records.Remove(tx, keys); err != nil {
			return err
		}
		return run.SaveRows(tx, c.run.ID, rows)
	}, nil
}

// differencesOf matches one order, adds it to the tally, and returns a row for each line that does not match, or
// whose amounts differ.
func (c *check) differencesOf(ctx context.Context, o order, records []record) (rows []run.Row, err error) {
	lines := match(rules{period: c.period, compared: c.Kinds, followsEdits: c.settings.FollowsEdits, hasNegativeRefunds: c.HasNegativeRefunds}, o, records)
	for i, l := range lines {
		// The subject puts a row on its order's timeline, where an explained one would look like a fault.
		var subject string
		var cause history
		switch {
		case l.result != matched:
			cause, err = c.explain(ctx, o, &lines[i])
			if err != nil {
				return nil, fmt.Errorf("look up what Waybill did with %s: %w", o.Name, err)
			}
			l, subject = lines[i], o.ID
		case l.shop.Equal(l.erp):
			continue
		default:
			l.result = explained
		}
		d := api.Difference{
			Order: o.Name, Resource: o.ID, Kind: string(l.kind), Result: string(l.result), Currency: l.currency,
			Shop: formatAmount(l.shop, l.currency), ERP: formatAmount(l.erp, l.currency), Detail: l.detail, Cause: cause.String(),
		}
		if o.ID == "" {
			d.Order = english.Shorten(maxOrderName, records[0].Order)
		} else {
			d.Date = c.period.dayOf(o.PlacedAt)
		}
		c.Rows++
		row := run.Row{Number: c.Rows, Name: d.Order, Subject: subject, Result: run.Result(l.result)}
		row.Reason = fmt.Sprintf("%s: %s %s in the shop, and %s in the ERP", d.Kind, d.Shop, d.Currency, d.ERP)
		row.Work, err = json.Marshal(storedDifference{d, cause.deadLetter})
		if err != nil {
			return nil, fmt.Errorf("encode a difference: %w", err)
		}
		rows = append(rows, row)
	}
	c.add(lines)
	return rows, nil
}
