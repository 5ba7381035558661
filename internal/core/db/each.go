package db

import "regexp"

// Storage works on sets, and each statement is still written for one row. ExecEach and QueryEach run
// it for many. PostgreSQL gets one statement that reads the arguments from arrays, which saves round trips.
// SQLite gets a statement for each few rows, which saves the work that its driver does for each statement.
//
// Four forms of statement can be run in this way:
//
//	SELECT …
//	INSERT INTO … VALUES (…) [ON CONFLICT …] [RETURNING …]    with parameters in VALUES only
//	UPDATE … SET … WHERE column = $1 … [RETURNING …]          with no subquery in SET
//	DELETE FROM … WHERE column = $1 … [RETURNING …]
//
// No two rows of one call may update the same stored row, and the results come in no set order.

var (
	parameter       = regexp.MustCompile(`\$(\d+)`)
	insertStatement = regexp.MustCompile(`(?s)^(INSERT\s.*?)\sVALUES\s+\((.*?)\)(\s+(?:ON CONFLICT|RETURNING)\s.*)?$`)
	changeStatement = regexp.MustCompile(`(?s)^((UPDATE|DELETE)\s.*?)\sWHERE\s(.*)$`)
)

// Rows holds a statement's arguments, once for each time that it is to run.
type Rows [][]any

// RowsOf returns a row of arguments for each item.
func RowsOf[T any](items []T, arguments func(T) []any) Rows {
	rows := make(Rows, len(items))
	for i, item := range items {
		rows[i] = arguments(item)
	}
	return rows
}

// Values returns a row for each value, for a statement with one parameter.
func Values[T any](values []T) Rows {
	return RowsOf(values, func(value T) []any { return []any{value} })
}

// QueryEach pairs a statement with several rows of arguments. All gives the results of all of them.
func (r Reader) QueryEach(text string, rows Rows) Query {
	return Query{reader: r, text: text, rows: rows}
}

// ExecEach runs a statement that returns no rows, for each row of arguments.
func (tx *Tx) ExecEach(text string, rows Rows) error {
	return tx.QueryEach(text, rows).run(func(text string, args []any) error { return tx.executor.exec(tx.ctx, text, args) })
}

// run calls execute for each statement that the database needs in order to run the query for all of its rows.
func (q Query) run(execute func(text string, args []any) error) error {
	switch {
	case len(q.rows) == 0:
		return nil
	case len(q.rows) == 1:
		return classify(execute(q.text, storable(q.rows[0])))
	case q.reader.executor.takesArrays:
		return classify(q.runOverArrays(execute))
	}
	return classify(q.runInChunks(execute))
}
