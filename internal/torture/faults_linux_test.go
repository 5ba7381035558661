package torture

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/waybill/waybill/sim"
)

// pastLease is long enough for a silent node's targets to move to the others.
const pastLease = 9 * time.Second

// fault is one entry of the schedule.
type fault struct {
	kind
	after int // so many calls
	node  *node
	lasts time.Duration
	size  int // of a file on a full disk
}

type kind struct {
	name    string
	inflict func(*world, fault)
}

func (w *world) kinds() []kind {
	kinds := []kind{
		{"kill", onNode(func(w *world, f fault) { w.restart(f, syscall.SIGKILL) })},
		{"stop", onNode(func(w *world, f fault) { w.restart(f, syscall.SIGTERM) })},
		{"freeze", onNode((*world).freeze)},
		{"reload", onNode((*world).reload)},
		{"full-disk", (*world).fillDisk},
		{"cut-target", func(w *world, _ fault) { w.upstream.CloseClientConnections() }},
		{"lost-replies", func(w *world, f fault) { w.spell(f, func(now *weather) *int { return &now.storms }) }},
		{"outage", func(w *world, f fault) { w.spell(f, func(now *weather) *int { return &now.outages }) }},
		{"expired-tokens", func(w *world, _ fault) { w.sim.ExpireTokens() }},
	}
	if w.postgres != nil {
		kinds = append(kinds,
			kind{"database-crash", (*world).crashDatabase},
			kind{"cut-database", func(_ *world, f fault) { f.node.link.cut() }},
			kind{"partition", onNode((*world).partition)})
	}
	return slices.DeleteFunc(kinds, func(k kind) bool { return w.only != nil && !slices.Contains(w.only, k.name) })
}

// schedule spreads the faults over the calls, in shuffled rounds of one of each kind.
func (w *world) schedule() []fault {
	random, kinds := random(faultStream), w.kinds()
	faults := make([]fault, cmp.Or(w.faults, len(kinds)))
	for i := range faults {
		if i%len(kinds) == 0 {
			random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		}
		f := fault{
			kind: kinds[i%len(kinds)], after: int((float64(i+1) + random.Float64()) * float64(w.writes) / float64(len(faults)+2)),
			node: w.nodes[random.IntN(len(w.nodes))], lasts: time.Duration(100+random.IntN(1400)) * time.Millisecond, size: random.IntN(1 << 20),
		}
		if round := i / len(kinds); round%4 == 0 && len(w.nodes) > 1 && slices.Contains([]string{"kill", "freeze", "partition"}, f.name) {
			f.lasts = pastLease
		} else if round%4 == 0 && f.name == "freeze" {
			f.lasts = 2 * settle
		}
		faults[i] = f
	}
	return faults
}

// inflict lets faults overlap.
func (w *world) inflict() {
	var lasting sync.WaitGroup
	for _, f := range w.schedule() {
		if !w.reach(f.after) {
			break
		}
		lasting.Go(func() {
			fmt.Fprintf(f.node.log, "time=%s FAULT %s for %s after %d calls\n", time.Now().Format(time.RFC3339Nano), f.name, f.lasts, f.after)
			f.inflict(w, f)
			w.count(f.name)
		})
	}
	lasting.Wait()
}

func onNode(inflict func(*world, fault)) func(*world, fault) {
	return func(w *world, f fault) {
		f.node.mu.Lock()
		defer f.node.mu.Unlock()
		if w.ctx.Err() == nil {
			inflict(w, f)
		}
	}
}

func (w *world) restart(f fault, signal syscall.Signal) {
	f.node.end(signal)
	if w.sleep(f.lasts) {
		f.node.start()
	}
}

func (w *world) freeze(f fault) {
	f.node.signal(syscall.SIGSTOP)
	w.sleep(f.lasts)
	f.node.signal(syscall.SIGCONT)
}

// reload gives a node a config with a mistake, and then a changed one.
func (w *world) reload(f fault) {
	f.node.setRevision("")
	f.node.hangUpUntilLogged("REVISION is not set")
	f.node.setRevision(fmt.Sprint(time.Now().UnixNano()))
	f.node.hangUpUntilLogged("reloaded the config")
}

// partition parts a node from the database, while it still reaches its callers and its targets.
func (w *world) partition(f fault) {
	f.node.link.silent.Lock()
	defer f.node.link.silent.Unlock()
	w.sleep(f.lasts)
}

func (w *world) fillDisk(f fault) {
	if w.postgres == nil {
		onNode(func(w *world, f fault) {
			f.node.limitFiles(f.size)
			w.sleep(f.lasts)
			f.node.limitFiles("unlimited")
		})(w, f)
		return
	}
	w.database.Lock()
	defer w.database.Unlock()
	if err := w.postgres.FillDisk(); err != nil {
		w.giveUp("%v", err)
	}
	f.node.link.cut() // only new connections meet the limit
	w.sleep(f.lasts)
	_ = w.postgres.Crash() // it stops by itself if it could not write its log
	w.until("starting PostgreSQL", w.postgres.Start)
}

func (w *world) crashDatabase(f fault) {
	w.database.Lock()
	defer w.database.Unlock()
	if err := w.postgres.Crash(); err != nil {
		w.giveUp("%v", err)
	}
	w.sleep(f.lasts)
	w.until("starting PostgreSQL", w.postgres.Start)
}

// weather is how the simulator misbehaves just now.
type weather struct {
	unsettled       bool // until the calls and the syncs are over
	storms, outages int  // in progress
}

func (w *world) spell(f fault, count func(*weather) *int) {
	w.changeWeather(func(now *weather) { *count(now)++ })
	w.sleep(f.lasts)
	w.changeWeather(func(now *weather) { *count(now)-- })
}

func (w *world) changeWeather(change func(*weather)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.weather)
	var faults sim.Faults
	if w.weather.unsettled {
		faults = sim.Faults{
			Rate: 0.04, LateBy: settle / 4, Kinds: []sim.Fault{sim.LostReply, sim.ErrorBefore, sim.ErrorAfter, sim.LateLanding, sim.Hang, sim.Slow},
			WebhookDrop: 0.05, WebhookRepeat: 0.2, WebhookDelay: time.Second, Outage: w.weather.outages > 0,
		}
	}
	if w.weather.storms > 0 {
		faults.Rate, faults.Kinds = 0.3, []sim.Fault{sim.LostReply}
	}
	w.sim.SetFaults(faults)
}
