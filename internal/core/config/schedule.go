package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// cronParser reads the five fields of a crontab line, and names such as @daily. As in a crontab, a line that
// restricts both the day of the month and the day of the week matches the days that meet either.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom | cron.Descriptor)

// Schedule says when a job runs: at an interval, or at the times of a cron line. A job's section embeds it.
type Schedule struct {
	// The interval between runs, such as `"6h"`.
	Every Duration `toml:"every"`
	// The times of the runs as in a crontab, such as `"0 2 * * *"`, in place of `every`.
	Cron string `toml:"cron"`
	// The time zone of `cron`, such as `"Europe/Berlin"`.
	// Default: `"UTC"`
	Zone string `toml:"zone"`
}

// IsScheduled reports whether an interval or a cron line is given.
func (s Schedule) IsScheduled() bool { return s.Every.Duration > 0 || s.Cron != "" }

// Next returns the first time after the given one at which the job is due, or the zero time if it never is.
// A time that the start of daylight saving skips is due an hour later, and one that its end repeats is due twice.
func (s Schedule) Next(after time.Time) time.Time {
	if s.Every.Duration > 0 {
		return after.Add(s.Every.Duration)
	}
	times, err := s.parseCron()
	if err != nil {
		return time.Time{}
	}
	return times.Next(after)
}

// Describe returns the schedule as a short phrase, such as "every 5m" or "0 2 * * * Europe/Berlin".
func (s Schedule) Describe() string {
	switch {
	case s.Every.Duration > 0:
		return "every " + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(s.Every.String())
	case s.Cron != "":
		return s.Cron + " " + cmp.Or(s.Zone, "UTC")
	}
	return "by hand"
}

func (s Schedule) parseCron() (cron.Schedule, error) {
	if strings.Contains(s.Cron, "TZ=") {
		return nil, errors.New("give the time zone as zone")
	}
	times, err := cronParser.Parse(fmt.Sprintf("CRON_TZ=%s %s", cmp.Or(s.Zone, "UTC"), strings.TrimSpace(s.Cron)))
	if err != nil {
		return nil, err
	}
	if times.Next(time.Now()).IsZero() {
		return nil, errors.New("no date matches it")
	}
	return times, nil
}

func (s Schedule) validate(p *problems, key string) {
	p.require(s.Every.Duration == 0 || s.Cron == "", key, "give every or cron, not both")
	p.require(s.Zone == "" || s.Cron != "", key+".zone", "it is the time zone of cron; add that, or remove it")
	if isZone := p.requireZone(s.Zone, key+".zone"); isZone && s.Cron != "" {
		_, err := s.parseCron()
		p.require(err == nil, key+".cron", `%v; write the minute, hour, day, month and weekday, as in "0 2 * * *"`, err)
	}
}
