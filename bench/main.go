// Command bench measures Waybill beside its peers, and prints Markdown tables. README.md has the methods.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/waybill/waybill/internal/testenv"
)

// work is one thing that is measured.
type work struct {
	name string
	run  func(context.Context, *bench) (*table, error)
}

var works = []work{
	{"budget", budgetWork},
	{"faults", faultsWork},
	{"urgent", urgentWork},
	{"webhooks", webhooksWork},
	{"deliver", deliverWork},
	{"sustained", sustainedWork},
	{"flow", flowWork},
	{"added", addedWork},
	{"million", millionWork},
	{"waiting", waitingWork},
}

// bench is what the works of one run share.
type bench struct {
	rounds   int
	seed     uint64
	quick    bool
	profiles string         // the folder for Waybill's CPU profiles, if they are wanted
	match    *regexp.Regexp // leaves out the contenders whose names do not match it

	work     string // the one that is running
	dir      string
	binary   string
	postgres *testenv.Cluster // nil until a work needs it
}

// sized chooses between the real size of something and its size in a smoke run.
func sized[T any](b *bench, full, quick T) T {
	if b.quick {
		return quick
	}
	return full
}

func main() {
	log.SetFlags(log.Ltime)
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(playRole(role))
	}
	var b bench
	only := flag.String("only", "", "run only these works, with commas: "+workNames())
	flag.IntVar(&b.rounds, "rounds", 0, "how often to measure each contender (default 3, or 1 with -quick)")
	flag.Uint64Var(&b.seed, "seed", 1, "decides the payloads and the faults")
	flag.BoolVar(&b.quick, "quick", false, "use small sizes, whose figures mean little")
	flag.StringVar(&b.profiles, "profile", "", "save CPU profiles of Waybill in this `folder`")
	b.match = regexp.MustCompile("")
	flag.Func("match", "measure only the contenders whose names match this `pattern`, in any letter case", func(pattern string) (err error) {
		b.match, err = regexp.Compile("(?i)" + pattern)
		return err
	})
	flag.StringVar(&b.binary, "binary", "", "measure this `file`, such as an earlier release, in place of a build of the checkout")
	flag.Parse()
	if b.rounds <= 0 {
		b.rounds = sized(&b, 3, 1)
	}
	chosen, err := choose(*only)
	if err == nil {
		err = b.run(chosen)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func workNames() string {
	return strings.Join(each(works, func(w work) string { return w.name }), ", ")
}

func choose(only string) (chosen []work, _ error) {
	if only == "" {
		return works, nil
	}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(works, func(w work) bool { return w.name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no work %q; choose from %s", name, workNames())
		}
		chosen = append(chosen, works[i])
	}
	return chosen, nil
}

// run fails if a work could not be measured. A missed target is a result, not a failure.
func (b *bench) run(chosen []work) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "waybill-bench"); err != nil {
		return err
	}
	defer b.close()
	if err := b.buildWaybill(ctx); err != nil {
		return err
	}
	machine, err := b.describeMachine()
	if err != nil {
		return err
	}
	fmt.Println(machine)

	var failures []error
	for _, w := range chosen {
		b.work = w.name
		began := time.Now()
		result, err := w.run(ctx, b)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		log.Printf("%s took %s", w.name, time.Since(began).Round(time.Second))
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
			continue
		}
		fmt.Print("\n", result)
	}
	return errors.Join(failures...)
}

func (b *bench) close() {
	if b.postgres != nil {
		b.postgres.Remove()
	}
	_ = os.RemoveAll(b.dir)
}
