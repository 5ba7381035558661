// Package cluster spreads targets over the nodes that share a PostgreSQL database.
//
// The database does all the coordination. A node's row is its lease, on the
// database's clock, and a target's row names its owner. When a lease runs out,
// any other node deletes the row, which frees the targets. Safety does not rest
// on the timing: each owner has a new fence, and commits only under the latest.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	heartbeatInterval = time.Second
	// lease is how long a node stays a member without a renewal. It leaves four of the promised ten seconds
	// for a dead node's targets to move.
	lease = 6 * time.Second
	// trustedLease is how much of the lease a node relies on, counted from before it asked, so that it stops
	// sending before any other node takes over.
	trustedLease = lease - time.Second

	databaseNow = `CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)`
)

// NewName returns a name for one process, which no other will have.
func NewName() string { return "waybill-" + strings.ToLower(rand.Text()[:12]) }

// Parts is what a Node is built on.
type Parts struct {
	DB *db.DB
	// Targets returns the registry, which is built on the node in its turn. It is not called before Join.
	Targets func() *target.Registry
	Log     *slog.Logger
	Address string // where the other nodes reach this one
	// Config returns the config in force. All nodes share its operator's token.
	Config func() *config.Config
	Dial   target.Dialer
}

// Node is this process's place in the cluster.
type Node struct {
	Parts
	id        string
	transport *http.Transport

	began       time.Time
	leasedUntil atomic.Int64 // as time since began, which no change of the clock moves
	// noReapingBefore is the age before which this node removes no other. After a database outage, the others
	// need time to renew their leases.
	noReapingBefore atomic.Int64
	// leaseLost means that this node's lease ran out, so other nodes may own the targets that it holds.
	leaseLost atomic.Bool
	leads     atomic.Bool

	balance balance

	renewer, reaper, balancer loop.Loop
	stopListening             func() // nil unless the node has joined
}

// New returns a node, which takes no targets until Join.
func New(parts Parts) *Node {
	n := &Node{
		Parts: parts, id: parts.DB.Name(), began: time.Now(),
		transport: &http.Transport{DialContext: parts.Dial, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute},
	}
	n.DB.OnSignal(target.SignalOwners, func(context.Context, string) error {
		n.balancer.Wake()
		return nil
	})
	return n
}

func (n *Node) age() int64 { return int64(time.Since(n.began)) }

// Leased reports whether this node can still rely on its lease.
func (n *Node) Leased() bool { return n.age() < n.leasedUntil.Load() }

// Leads reports whether this node should do the work that one node does for the whole cluster. Two nodes
// may briefly both lead, so such work must be safe to repeat.
func (n *Node) Leads() bool { return n.leads.Load() }

// Join enters the cluster, and takes a first share of the targets that are free.
func (n *Node) Join(ctx context.Context) error {
	if err := n.register(ctx); err != nil {
		return err
	}
	logFailure := n.throttledLog()
	listening, cancel := context.WithCancel(context.Background())
	var listener sync.WaitGroup
	listener.Go(func() { n.DB.Listen(listening, logFailure) })
	n.stopListening = func() {
		cancel()
		listener.Wait()
	}
	start := func(l *loop.Loop, pass loop.Pass) {
		l.Start(listening, loop.Service{Pass: pass, Failed: logFailure, Retry: heartbeatInterval / 2})
	}
	start(&n.renewer, n.renewLease)
	start(&n.reaper, n.reapExpired)
	if _, err := n.rebalance(ctx); err != nil {
		logFailure(err)
	}
	start(&n.balancer, n.rebalance)
	return nil
}

// throttledLog returns a function that logs at most one error in ten seconds, since an outage fails every
// loop at every try.
func (n *Node) throttledLog() func(error) {
	var next atomic.Int64
	return func(err error) {
		if due := next.Load(); n.age() >= due && next.CompareAndSwap(due, n.age()+int64(10*time.Second)) {
			n.Log.Error("could not keep in step with the other nodes", "error", err)
		}
	}
}

func (n *Node) register(ctx context.Context) error {
	asked := n.age()
	err := n.DB.Write(ctx, func(tx *db.Tx) error {
		tx.Signal(target.SignalOwners, "")
		// The row is there if an earlier commit failed, and yet was stored.
		return tx.Exec(`
			INSERT INTO nodes (id, address, lease_ends_at, config) VALUES ($1, $2, `+databaseNow+` + $3, $4)
			ON CONFLICT (id) DO UPDATE SET lease_ends_at = excluded.lease_ends_at`, n.id, n.Address, lease.Microseconds(), n.Config().Fingerprint())
	})
	if err == nil {
		n.leaseLost.Store(false)
		n.leasedUntil.Store(asked + int64(trustedLease))
		n.Log.Info("joined the cluster", "node", n.id, "advertise", n.Address)
	}
	return err
}

// AnnounceConfig has the fingerprint of a new config stored now, and not at the next heartbeat.
func (n *Node) AnnounceConfig() { n.renewer.Wake() }

// renewLease extends the lease, and stores the config's fingerprint. A late renewal still counts if the node's row exists, since no target
// moves until the row is deleted.
func (n *Node) renewLease(ctx context.Context) (time.Time, error) {
	next, asked := time.Now().Add(heartbeatInterval), n.age()
	if n.leaseLost.Load() {
		return next, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*heartbeatInterval)
	defer cancel()
	err := n.DB.Urgent(ctx).Query(`UPDATE nodes SET lease_ends_at = `+databaseNow+` + $2, config = $3 WHERE id = $1 RETURNING id`,
		n.id, lease.Microseconds(), n.Config().Fingerprint()).Scan(new(string))
	switch {
	case errors.Is(err, db.ErrNoRows):
		n.Log.Error("this node's lease ran out, and its targets have moved; joining again", "node", n.id)
		n.leasedUntil.Store(0)
		n.leaseLost.Store(true)
		n.balancer.Wake()
		return next, nil
	case err != nil:
		n.noReapingBefore.Store(n.age() + int64(lease/2))
	default:
		n.leasedUntil.Store(asked + int64(trustedLease))
	}
	return next, err
}

// Leave hands each target over as soon as its attempts in flight have been recorded, and then leaves the cluster.
func (n *Node) Leave(ctx context.Context) {
	if n.stopListening == nil {
		return
	}
	loop.StopAll(&n.reaper, &n.balancer)
	statement := func(text string) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*heartbeatInterval)
		defer cancel()
		return n.DB.Urgent(ctx).Query(`WITH changed AS (`+text+`) SELECT 1 FROM pg_notify('waybill', $2)`, n.id, target.SignalOwners).Scan(new(int))
	}
	if statement(`UPDATE nodes SET leaving = TRUE WHERE id = $1`) == nil {
		for name, ownership := range n.Targets().Ownerships() {
			if ownership != target.NotOwned {
				n.yield(ctx, name)
			}
		}
	}
	n.Targets().Stop(ctx)
	n.balance.yields.Wait()
	n.renewer.Stop()
	n.stopListening()
	if err := statement(`DELETE FROM nodes WHERE id = $1`); err != nil {
		n.Log.Error("could not leave the cluster, so the other nodes will wait for this one's lease to run out", "error", err)
	}
	n.transport.CloseIdleConnections()
	n.stopListening = nil
}

// Member is a node as the database has it.
type Member struct {
	ID, Address      string
	Config           string // its fingerprint
	Leaving, Expired bool
	Targets          int
}

// Members lists the nodes of a PostgreSQL database.
func Members(r db.Reader) ([]Member, error) {
	return db.All(r.Query(`SELECT id, address, config, leaving, lease_ends_at < `+databaseNow+`, (SELECT COUNT(*) FROM targets WHERE owner = id) FROM nodes ORDER BY address, id`),
		func(m *Member) []any { return []any{&m.ID, &m.Address, &m.Config, &m.Leaving, &m.Expired, &m.Targets} })
}

// NodeIDs returns the names of the nodes that hold a lease, or whose lease has yet to be ended.
func NodeIDs(r db.Reader) ([]string, error) {
	ids, err := db.Column[string](r.Query(`SELECT id FROM nodes`))
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	return ids, nil
}

// ForgetNodes is for a process that has the database alone. Any nodes that are listed come from a backup, or have lost the database.
func ForgetNodes(ctx context.Context, database *db.DB) error {
	return database.Write(ctx, func(tx *db.Tx) error { return tx.Exec(`DELETE FROM nodes`) })
}

// Find returns the address of a live node, or "" if there is none.
func Find(ctx context.Context, location string) (address string, err error) {
	database, err := db.Share(ctx, location, NewName())
	if err != nil {
		return "", err
	}
	members, err := Members(database.Read(ctx))
	for _, m := range members {
		if !m.Expired && !m.Leaving {
			address = m.Address
		}
	}
	return address, errors.Join(err, database.Close())
}
