package config

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestScheduleGivesTheNextTime(t *testing.T) {
	nightly := Schedule{Cron: "0 2 * * *", Zone: "Europe/Berlin"}
	for _, c := range []struct {
		name        string
		schedule    Schedule
		after, want string
	}{
		{"an interval", Schedule{Every: Duration{Duration: 5 * time.Minute}}, "2026-01-10T10:01:00Z", "2026-01-10T10:06:00Z"},
		{"UTC by default", Schedule{Cron: "0 2 * * *"}, "2026-01-10T10:00:00+09:00", "2026-01-10T02:00:00Z"},
		{"winter", nightly, "2026-01-10T01:00:00Z", "2026-01-11T01:00:00Z"},
		{"summer", nightly, "2026-07-10T01:00:00Z", "2026-07-11T00:00:00Z"},
		{"the hour that is skipped", nightly, "2026-03-28T01:00:00Z", "2026-03-29T01:00:00Z"},
		{"a name", Schedule{Cron: "@monthly"}, "2026-01-10T00:00:00Z", "2026-02-01T00:00:00Z"},
		{"the first or a Monday", Schedule{Cron: "0 0 1 * MON"}, "2026-01-10T00:00:00Z", "2026-01-12T00:00:00Z"},
		{"Sunday as 7", Schedule{Cron: " 0 0 * * 7 "}, "2026-01-10T00:00:00Z", "2026-01-11T00:00:00Z"},
		{"none", Schedule{}, "2026-01-10T00:00:00Z", "0001-01-01T00:00:00Z"},
	} {
		after, _ := time.Parse(time.RFC3339, c.after)
		if got := c.schedule.Next(after).UTC().Format(time.RFC3339); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestScheduleNamesItsMistake(t *testing.T) {
	for want, schedule := range map[string]Schedule{
		"not both":                   {Every: Duration{Duration: time.Hour}, Cron: "@daily"},
		"the time zone of cron":      {Zone: "UTC"},
		"is not a time zone":         {Cron: "@daily", Zone: "Berlin"},
		"give the time zone as zone": {Cron: "TZ=UTC 0 2 * * *"},
		"no date matches it":         {Cron: "0 0 30 2 *"},
		"write the minute, hour":     {Cron: "0 0 2 * * *"},
	} {
		var p problems
		schedule.validate(&p, "job")
		if len(p) != 1 || !strings.Contains(p[0].Error(), want) {
			t.Errorf("%+v: got %v, want %q", schedule, errors.Join(p...), want)
		}
	}
}
