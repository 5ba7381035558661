package sim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"sort"

	"github.com/waybill/waybill/sim/internal/graphql"
)

const maxPageSize = 250

type pageArgs struct {
	First, Last   *int
	After, Before string
	Reverse       bool
	Everything    bool // set by a bulk query, which has no pages
}

type activePageArgs struct {
	pageArgs
	IncludeInactive bool
}

// position is a row's place in a sorted list: by Time if the list is sorted by one, then by Rank.
type position struct {
	Time int64 `json:"time,omitzero"`
	Rank int64 `json:"rank"`
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.Time, other.Time), cmp.Compare(p.Rank, other.Rank))
}

// cursor holds a position rather than an offset, so it stays good when rows change or vanish.
type cursor struct {
	position
	SortKey string `json:"sort,omitzero"`
	Depth   int    `json:"depth,omitzero"` // rows read so far; negative when read from the high end
}

func (c cursor) encode() string { return base64.RawURLEncoding.EncodeToString(encodeJSON(c)) }

// decodeCursor reads a cursor that was made for the same sort key. No cursor is the zero cursor.
func decodeCursor(text, sortKey string) (c cursor, ok bool) {
	if text == "" {
		return c, true
	}
	raw, err := base64.RawURLEncoding.DecodeString(text)
	ok = err == nil && json.Unmarshal(raw, &c) == nil
	return c, ok && c.Rank > 0 && c.SortKey == sortKey
}

type connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage, HasPreviousPage bool
		StartCursor, EndCursor       *string
	}

	cursors []cursor // one for each node
}

type edge[T any] struct {
	Node T
	at   cursor
}

func (e edge[T]) Cursor() string { return e.at.encode() }

func (c *connection[T]) Edges() []edge[T] {
	edges := make([]edge[T], len(c.Nodes))
	for i, row := range c.Nodes {
		edges[i] = edge[T]{row, c.cursors[i]}
	}
	return edges
}

// listing is a sorted list to cut pages from. It is filtered as it is read, so a page costs the
// rows it passes over rather than the whole list.
type listing[T any] struct {
	sortKey string
	length  int
	at      func(i int) (T, position)
	shown   func(i int) bool

	maxDepth int  // zero for no limit
	silent   bool // whether the list ends at maxDepth rather than fails there
}

type ranked interface{ rank() int64 }

// byRank lists the rows that pass a test. They must be in order of rank.
func byRank[T ranked](rows []T, shown func(T) bool) listing[T] {
	return listing[T]{
		length: len(rows),
		at:     func(i int) (T, position) { return rows[i], position{Rank: rows[i].rank()} },
		shown:  func(i int) bool { return shown(rows[i]) },
	}
}

// byPosition lists rows in the order given.
func byPosition[T any](rows []T) listing[T] {
	return listing[T]{
		length: len(rows),
		at:     func(i int) (T, position) { return rows[i], position{Rank: int64(i + 1)} },
		shown:  always[int],
	}
}

// paginate cuts one page from rows, which must be in order of rank.
func paginate[T ranked](rows []T, args pageArgs) (*connection[T], error) {
	return byRank(rows, always).page(args)
}

// walk is the path that one page takes through a listing.
type walk struct {
	from, to int // indexes; to is not visited
	step     int // 1 or -1
	size     int
	depth    int // of the cursor that it starts from
}

func (l listing[T]) plan(args pageArgs) (walk, error) {
	size := cmp.Or(args.First, args.Last)
	if args.Everything {
		size = &l.length
		args = pageArgs{First: size, Reverse: args.Reverse}
	} else if (args.First == nil) == (args.Last == nil) || *size < 0 || *size > maxPageSize {
		return walk{}, graphql.Errorf("BAD_REQUEST", "You must provide one of first or last, up to %d.", maxPageSize)
	}
	if args.Last != nil && args.Before == "" {
		return walk{}, graphql.Errorf("BAD_REQUEST", "using last without before is not supported")
	}
	if args.Reverse {
		args.After, args.Before = args.Before, args.After
	}
	low, lowOK := decodeCursor(args.After, l.sortKey)
	high, highOK := decodeCursor(args.Before, l.sortKey)
	if !lowOK || !highOK {
		return walk{}, graphql.Errorf("BAD_REQUEST", "Invalid cursor for current pagination sort.")
	}
	start, end := sort.Search(l.length, func(i int) bool { return l.compare(i, low) > 0 }), l.length
	if args.Before != "" {
		end = max(start, sort.Search(l.length, func(i int) bool { return l.compare(i, high) >= 0 }))
	}
	if fromLowEnd := (args.First != nil) != args.Reverse; fromLowEnd {
		return walk{from: start, to: end, step: 1, size: *size, depth: low.Depth}, nil
	}
	return walk{from: end - 1, to: start - 1, step: -1, size: *size, depth: high.Depth}, nil
}

func (l listing[T]) compare(i int, c cursor) int {
	_, at := l.at(i)
	return at.compare(c.position)
}

func (l listing[T]) page(args pageArgs) (*connection[T], error) {
	w, err := l.plan(args)
	if err != nil {
		return nil, err
	}
	room := cmp.Or(l.maxDepth, math.MaxInt32) - w.depth*w.step

	page, i := &connection[T]{}, w.from
	for ; i != w.to && len(page.Nodes) < min(w.size, room); i += w.step {
		if l.shown(i) {
			row, at := l.at(i)
			w.depth += w.step
			page.Nodes, page.cursors = append(page.Nodes, row), append(page.cursors, cursor{at, l.sortKey, w.depth})
		}
	}
	if args.Everything {
		return page, nil
	}
	ahead, behind := l.showsAny(i, w.step), l.showsAny(w.from-w.step, -w.step)
	switch {
	case l.silent && len(page.Nodes) >= room:
		ahead = false
	case ahead && room <= 0:
		return nil, graphql.Errorf("BAD_REQUEST", "Pagination cannot go past %d objects. Narrow the query.", l.maxDepth)
	}

	info := &page.PageInfo
	info.HasNextPage, info.HasPreviousPage = ahead, behind
	if args.Last != nil {
		slices.Reverse(page.Nodes)
		slices.Reverse(page.cursors)
		info.HasNextPage, info.HasPreviousPage = behind, ahead
	}
	if n := len(page.cursors); n > 0 {
		info.StartCursor, info.EndCursor = new(page.cursors[0].encode()), new(page.cursors[n-1].encode())
	}
	return page, nil
}

// showsAny reports whether any row is shown from an index to the end that step leads to.
func (l listing[T]) showsAny(from, step int) bool {
	for i := from; i >= 0 && i < l.length; i += step {
		if l.shown(i) {
			return true
		}
	}
	return false
}
