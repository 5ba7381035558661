// Package search finds writes and events by the identifiers in them, such as an order number or a SKU.
//
// Indexing a record's terms takes an index entry or two for each, which is more than storing the record. So
// its transaction stores them as one row of a backlog, and a background loop moves them into the index.
// A search reads both, and so finds a record as soon as it is stored.
package search

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/lib/term"
)

const (
	// separator stands on both sides of each term in a row of the backlog.
	separator = "\x1f"
	// indexDelay lets records gather, and most writes end, before their terms are indexed.
	indexDelay  = time.Second
	indexAtOnce = 100
	// These keep indexing to a fifth of the time, and to a fiftieth during a flood,
	// so that a long backlog does not slow the storing and sending of writes.
	restFactor      = 4
	floodRestFactor = 49
	// maxRest keeps one batch that waited for a lock from stopping the indexing for long.
	maxRest      = 5 * time.Second
	storageRetry = 10 * time.Second
)

// Subject is what an index finds. Its tables are named after it, as write_terms and unindexed_write_terms are.
type Subject string

// The subjects.
const (
	Writes Subject = "write"
	Events Subject = "event"
)

// Index finds the records of one subject.
type Index struct {
	db  *db.DB
	log *slog.Logger
	// names fills in the {index}, {backlog} and {id} of a statement: the two tables, and their column of records' ids.
	names *strings.Replacer

	indexer loop.Loop
}

// New returns an index. Until Start, its backlog only grows.
func New(subject Subject, database *db.DB, log *slog.Logger) *Index {
	name := string(subject)
	return &Index{db: database, log: log, names: strings.NewReplacer("{index}", name+"_terms", "{backlog}", "unindexed_"+name+"_terms", "{id}", name+"_id")}
}

// Entry is some terms of one record.
type Entry struct {
	ID    int64
	Terms []string
}

// Add makes records searchable by more terms. No two entries may have the same id.
func (ix *Index) Add(tx *db.Tx, entries []Entry) error {
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return len(e.Terms) == 0 })
	if len(entries) == 0 {
		return nil
	}
	// The indexer also locks rows in order of their ids, so it cannot deadlock with one call of Add. If it does with a
	// transaction that goes on to Remove a lower id, PostgreSQL rolls one of the two back, and it is tried again.
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
	tx.OnCommit(func() { ix.indexer.WakeAt(time.Now().Add(indexDelay)) })
	err := tx.ExecEach(ix.names.Replace(`INSERT INTO {backlog} ({id}, terms) VALUES ($1, $2) ON CONFLICT ({id}) DO UPDATE SET terms = {backlog}.terms || excluded.terms`),
		db.RowsOf(entries, func(e Entry) []any { return []any{e.ID, separator + strings.Join(e.Terms, separator) + separator} }))
	if err != nil {
		return fmt.Errorf("store search terms: %w", err)
	}
	return nil
}

// Remove makes a record unsearchable. It clears the backlog first, which waits for any indexing of that record.
func (ix *Index) Remove(tx *db.Tx, id int64) error {
	if err := tx.Exec(ix.names.Replace(`DELETE FROM {backlog} WHERE {id} = $1`), id); err != nil {
		return err
	}
	return tx.Exec(ix.names.Replace(`DELETE FROM {index} WHERE {id} = $1`), id)
}

// Find returns the ids of the newest records that have some text as a term, newest first.
func (ix *Index) Find(r db.Reader, text string, limit int) ([]int64, error) {
	wanted := term.Of(text)
	if wanted == "" {
		return nil, nil
	}
	ids, err := db.Column[int64](r.Query(ix.names.Replace(`
		SELECT id FROM (SELECT {id} AS id FROM {index} WHERE term = $1 ORDER BY {id} DESC LIMIT $3) AS indexed
		UNION SELECT id FROM (SELECT {id} AS id FROM {backlog} WHERE REPLACE(terms, $2, '') <> terms ORDER BY {id} DESC LIMIT $3) AS unindexed
		ORDER BY id DESC LIMIT $3`), wanted, separator+wanted+separator, limit))
	if err != nil {
		return nil, fmt.Errorf("look up search terms: %w", err)
	}
	return ids, nil
}

// Start begins moving the backlog into the index.
func (ix *Index) Start() {
	ix.indexer.Start(context.Background(), loop.Service{
		Pass: ix.indexBatch,
		Failed: func(err error) {
			ix.log.Warn("could not index search terms; searching is slower until that works", "error", err)
		},
		Retry: storageRetry,
	})
}

// Stop ends the indexing.
func (ix *Index) Stop() { ix.indexer.Stop() }

func (ix *Index) indexBatch(ctx context.Context) (next time.Time, err error) {
	ids, err := db.Column[int64](ix.db.Read(ctx).Query(ix.names.Replace(`SELECT {id} FROM {backlog} ORDER BY {id}`) + db.Limit(indexAtOnce)))
	if err != nil || len(ids) == 0 {
		return time.Time{}, err
	}
	var began time.Time
	err = ix.db.Write(ctx, func(tx *db.Tx) error {
		began = time.Now()
		return ix.index(tx, ids)
	})
	if err != nil {
		return time.Time{}, err
	}
	rest := restFactor * time.Since(began)
	if ix.db.IsFlooded() {
		rest = floodRestFactor * time.Since(began)
	}
	loop.Sleep(ctx, min(rest, maxRest))
	if len(ids) < indexAtOnce {
		return time.Now().Add(indexDelay), nil
	}
	return time.Now(), nil
}

func (ix *Index) index(tx *db.Tx, ids []int64) error {
	type unindexed struct {
		id    int64
		terms string
	}
	taken, err := db.All(tx.QueryEach(ix.names.Replace(`DELETE FROM {backlog} WHERE {id} = $1 RETURNING {id}, terms`), db.Values(ids)),
		func(u *unindexed) []any { return []any{&u.id, &u.terms} })
	if err != nil {
		return err
	}
	var rows db.Rows
	for _, u := range taken {
		for t := range strings.SplitSeq(u.terms, separator) {
			if t != "" {
				rows = append(rows, []any{u.id, t})
			}
		}
	}
	return tx.ExecEach(ix.names.Replace(`INSERT INTO {index} ({id}, term) VALUES ($1, $2) ON CONFLICT DO NOTHING`), rows)
}
