// Package doctor checks that an installation is fit for the work in its config,
// and says how to mend what is not. It only reads.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	targetTimeout      = 20 * time.Second // for all the checks of one target
	healthPollInterval = 250 * time.Millisecond
	concurrency        = 16
)

// Doctor examines one installation.
type Doctor struct {
	Config  *config.Config
	DB      *db.DB
	Targets *target.Registry
}

// Examine checks the database and one target, or every target if none is named.
func (d Doctor) Examine(ctx context.Context, only string) (api.Diagnosis, error) {
	names := slices.Sorted(maps.Keys(d.Config.Targets))
	if only != "" {
		names = []string{only}
		if d.Config.Targets[only] == nil {
			return api.Diagnosis{}, usererr.New(usererr.ErrNotFound, "there is no target %q; the config has %s", only, config.Names(d.Config.Targets))
		}
	}
	checksByTarget := make([][]api.Exam, len(names))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, name := range names {
		group.Go(func() error {
			exam := &targetExam{Doctor: d, name: name, target: d.Config.Targets[name]}
			exam.examine(ctx)
			checksByTarget[i] = exam.checks
			return ctx.Err()
		})
	}
	err := group.Wait()
	checks := []api.Exam{d.checkDatabase(ctx)}
	if only == "" {
		checks = append(checks, checkVariables(d.Config)...)
	}
	return api.Diagnosis{Checks: append(checks, slices.Concat(checksByTarget...)...)}, err
}

func (d Doctor) checkDatabase(ctx context.Context) api.Exam {
	name := d.Config.Database
	if strings.Contains(name, "://") { // a URL may hold a password
		name = "PostgreSQL"
	}
	if err := d.DB.Write(ctx, func(*db.Tx) error { return nil }); err != nil {
		return api.Exam{Name: "database", Status: api.Fail, Detail: fmt.Sprintf("%s cannot be used: %v", name, err), Remedy: "mend what the error names, and run this again"}
	}
	return api.Exam{Name: "database", Status: api.Pass, Detail: name + " is open, and up to date"}
}

// targetExam runs the checks of one target, and collects their results.
type targetExam struct {
	Doctor
	name   string
	target *config.Target
	checks []api.Exam
}

func (exam *targetExam) note(status, check, detail, remedy string) {
	exam.checks = append(exam.checks, api.Exam{Target: exam.name, Name: check, Status: status, Detail: detail, Remedy: remedy})
}

func (exam *targetExam) pass(check, detail string) { exam.note(api.Pass, check, detail, "") }
func (exam *targetExam) warn(check, detail, remedy string) {
	exam.note(api.Warn, check, detail, remedy)
}
func (exam *targetExam) fail(check, detail, remedy string) {
	exam.note(api.Fail, check, detail, remedy)
}

func (exam *targetExam) examine(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, targetTimeout)
	defer cancel()
	// A lane holds its requests through an outage or a pause. The exam should report either, and not wait for its end.
	go func() {
		for loop.Sleep(ctx, healthPollInterval) {
			if c, _ := exam.Targets.Condition(ctx, exam.name); c.Health == target.Down || c.Health == target.Paused {
				cancel()
			}
		}
	}()
	if exam.target.Kind == config.Shopify {
		exam.examineShop(ctx)
		exam.checkFolders()
	} else {
		exam.examineREST(ctx)
	}
}

// unreachable records why the first request to a target failed, and what to do about that.
func (exam *targetExam) unreachable(ctx context.Context, err error) {
	condition, _ := exam.Targets.Condition(context.WithoutCancel(ctx), exam.name)
	switch {
	case condition.Health == target.Paused && condition.ByOperator:
		exam.warn("connection", "not checked, as it is "+condition.Reason, "run `waybill targets resume "+exam.name+"`")
	case condition.Health == target.Paused:
		exam.fail("credentials", condition.Reason, exam.credentialsRemedy())
	case condition.Health == target.Held:
		exam.warn("connection", "not checked, as it asked for a wait: "+condition.Reason, "try again later")
	case condition.Health == target.Down:
		exam.fail("connection", condition.Reason, "check its url, and that this machine can reach it")
	case errors.Is(err, context.DeadlineExceeded):
		exam.fail("connection", fmt.Sprintf("no reply from %s within %s", exam.target.URL, targetTimeout), "check its url, and that this machine can reach it")
	default:
		exam.fail("connection", err.Error(), "check its url and its credentials")
	}
}

func (exam *targetExam) credentialsRemedy() string {
	change := "run `waybill reload` after a change"
	if exam.target.Added {
		change = "change them with `waybill targets change " + exam.name + " FILE`"
	}
	if exam.target.Kind == config.Shopify {
		return "check that the shop is open, that the app is installed on it, and that the target has that app's credentials; " + change
	}
	return "check the target's " + exam.restCredentialKeys() + "; " + change
}
