package books

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
)

func TestPeriodIsWholeDaysInTheShopsZone(t *testing.T) {
	for _, c := range []struct {
		zone    string
		options api.BooksOptions
		want    string
	}{
		{"America/New_York", api.BooksOptions{Month: "2026-11"}, "2026-11-01T04:00:00Z 2026-12-01T05:00:00Z"},
		{"America/New_York", api.BooksOptions{Month: "this"}, "2026-12-01T05:00:00Z 2027-01-01T05:00:00Z"},
		{"Asia/Tokyo", api.BooksOptions{Month: "last"}, "2026-11-30T15:00:00Z 2026-12-31T15:00:00Z"},
		{"UTC", api.BooksOptions{Month: "February 2024"}, "2024-02-01T00:00:00Z 2024-03-01T00:00:00Z"},
		{"UTC", api.BooksOptions{}, "2026-12-30T00:00:00Z 2027-01-02T00:00:00Z"},
		{"UTC", api.BooksOptions{From: "24.12.2026"}, "2026-12-24T00:00:00Z 2027-01-02T00:00:00Z"},
		{"America/Santiago", api.BooksOptions{From: "2024-09-08", To: "2024-09-08"}, "2024-09-08T04:00:00Z 2024-09-09T03:00:00Z"},
		{"America/New_York", api.BooksOptions{Month: "2027-01"}, "has not come yet"},
		{"UTC", api.BooksOptions{Month: "12"}, "is not a month"},
		{"UTC", api.BooksOptions{Month: "2026-12", To: "2026-12-05"}, "not both"},
		{"UTC", api.BooksOptions{To: "2026-12-05"}, "the first day too"},
		{"UTC", api.BooksOptions{From: "01/12/2026"}, "the day or the month first"},
		{"UTC", api.BooksOptions{From: "2026-12-05", To: "2026-12-04"}, "before it starts"},
		{"UTC", api.BooksOptions{From: "2025-01-01"}, "over the limit of 366 days"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		p, err := periodOf(c.options, 3, at("2027-01-01T02:00:00Z").In(zone))
		got := p.start().UTC().Format(time.RFC3339) + " " + p.end().UTC().Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v in %s: got %s, want %s", c.options, c.zone, got, c.want)
		}
	}
}
