package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// pipeline runs the statements of one PostgreSQL transaction in few round trips, because a transaction keeps its locks
// for as long as those take. Statements that return no rows are sent together, before the next query or with the commit.
// So such a statement's error is returned by a later call, and names the statement.
type pipeline struct {
	conn *sql.Conn

	pending      pgconn.Batch
	pendingTexts []string
	pendingBytes int
	arguments    pgx.ExtendedQueryBuilder
}

// ExecContext encodes a statement's arguments at once, so the caller may go on to change them. Its result counts no rows.
func (p *pipeline) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	return driver.ResultNoRows, p.withDriver(func(conn *pgx.Conn) error {
		statement, err := conn.Prepare(ctx, text, text) // The connection remembers what it has prepared.
		if err != nil {
			return err
		}
		if err := p.arguments.Build(conn.TypeMap(), statement, args); err != nil {
			return err
		}
		p.pending.ExecPrepared(statement.Name, p.arguments.ParamValues, p.arguments.ParamFormats, nil)
		p.pendingTexts = append(p.pendingTexts, text)
		for _, value := range p.arguments.ParamValues {
			p.pendingBytes += len(value)
		}
		if p.pendingBytes >= maxStatementBytes {
			_, err = p.send(ctx, conn)
		}
		return err
	})
}

// QueryContext runs a query after all the statements that came before it.
func (p *pipeline) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	if err := p.flush(ctx); err != nil {
		return nil, err
	}
	return p.conn.QueryContext(ctx, text, args...)
}

// flush returns once every statement so far has run.
func (p *pipeline) flush(ctx context.Context) error {
	if len(p.pendingTexts) == 0 {
		return nil
	}
	return p.withDriver(func(conn *pgx.Conn) error {
		_, err := p.send(ctx, conn)
		return err
	})
}

// commit marks its error as ErrUncertain unless the server has said that the transaction was not stored.
func (p *pipeline) commit(ctx context.Context) error {
	return p.withDriver(func(conn *pgx.Conn) error {
		p.pending.ExecParams("COMMIT", nil, nil, nil, nil)
		results, err := p.send(ctx, conn)
		refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
		switch {
		case err == nil && results[len(results)-1].CommandTag.String() == "ROLLBACK": // An earlier statement failed, and its error was not passed on.
			return pgx.ErrTxCommitRollback
		case err == nil, isRefusal && refusal.SeverityUnlocalized == "ERROR":
			return classify(err)
		}
		return fmt.Errorf("%w: %w", ErrUncertain, classify(err))
	})
}

// send makes one round trip. After a statement that fails, the server runs none of the rest.
func (p *pipeline) send(ctx context.Context, conn *pgx.Conn) ([]*pgconn.Result, error) {
	batch, texts := p.pending, p.pendingTexts
	p.pending, p.pendingTexts, p.pendingBytes = pgconn.Batch{}, nil, 0
	results, err := conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil && len(results) < len(texts) {
		err = fmt.Errorf("%s: %w", firstWords(texts[len(results)]), err)
	}
	return results, err
}

// firstWords returns enough of a statement to show what it does, and to which table.
func firstWords(statement string) string {
	words := strings.Fields(statement)
	return strings.Join(words[:min(len(words), 3)], " ")
}

func (p *pipeline) withDriver(use func(*pgx.Conn) error) error {
	return p.conn.Raw(func(driverConn any) error { return use(driverConn.(*stdlib.Conn).Conn()) })
}
