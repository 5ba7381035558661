package db

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
)

const (
	transactionLimit = 30 * time.Second
	// postgresGroup stays under the 64 savepoints that PostgreSQL tracks in memory for a session.
	postgresGroup = 48
	// abreast is how many connections the transactions of one WriteAbreast name may hold.
	abreast = 3
)

var errPanicked = errors.New("a transaction of the same group panicked")

// line is the transactions of one name. Each takes a turn, or is taken along by one that has.
type line struct {
	turns   chan struct{}
	waiting chan *pendingWrite // nil if each goes alone
}

func (s *postgresStore) write(ctx context.Context, change func(*Tx) error) error {
	w := newPendingWrite(ctx, change)
	s.lead(w, nil)
	return w.result()
}

func (s *postgresStore) writeInLine(ctx context.Context, name string, grouped bool, change func(*Tx) error) error {
	l, w := s.line(name, grouped), newPendingWrite(ctx, change)
	select {
	case l.waiting <- w:
	case l.turns <- struct{}{}:
		func() {
			defer func() { <-l.turns }()
			s.lead(w, l.waiting)
		}()
	case <-ctx.Done():
		return ctx.Err()
	}
	return w.result()
}

func (s *postgresStore) line(name string, grouped bool) line {
	l, found := s.lines.Load(name)
	if !found && grouped {
		l, _ = s.lines.LoadOrStore(name, line{turns: make(chan struct{}, 1), waiting: make(chan *pendingWrite)})
	} else if !found {
		l, _ = s.lines.LoadOrStore(name, line{turns: make(chan struct{}, abreast)})
	}
	return l.(line)
}

// lead commits a write, with those that are waiting by the time that it has a connection.
func (s *postgresStore) lead(first *pendingWrite, waiting <-chan *pendingWrite) {
	g, err := group{first}, first.ctx.Err()
	defer func() { g.end(err) }()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(first.ctx), transactionLimit)
	defer cancel()
	conn, err := s.pool.Conn(ctx)
	if err = classify(err); err != nil {
		return
	}
	defer conn.Close()
	g, err = g.gather(waiting, postgresGroup), errPanicked // until the call returns
	err = conn.Raw(func(driver any) error { return s.commit(ctx, &pipeline{conn: driver.(*stdlib.Conn).Conn()}, g) })
}

func (s *postgresStore) commit(ctx context.Context, p *pipeline, g group) error {
	defer p.rollBack(ctx)
	p.held.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	for _, w := range g {
		w.tx = Tx{Reader: Reader{ctx: ctx, executor: p}, concurrent: true, signals: s.signals}
		if len(g) > 1 {
			w.err = p.undoable(ctx, w.runGuarded)
		} else if err := w.runGuarded(); err != nil {
			return err
		}
		if p.failure != nil {
			break
		}
	}
	return p.commit(ctx)
}
