package cli

import (
	"errors"
	"time"

	"github.com/waybill/waybill/internal/core/config"
)

// timeFlag is a flag that takes a time ago such as 7d, a date in the machine's zone, or a time with its offset.
type timeFlag struct {
	at   *time.Time
	text string
	// isEnd makes a date stand for its end, so that a range includes its last day.
	isEnd bool
	// lacksOffset means that the text is a date or a time that names no zone.
	lacksOffset bool
}

func (f *timeFlag) String() string { return f.text }

func (f *timeFlag) Type() string { return "time" }

func (f *timeFlag) Set(text string) error {
	f.text, f.lacksOffset = text, false
	var ago config.Duration
	if ago.UnmarshalText([]byte(text)) == nil && ago.Duration > 0 {
		*f.at = time.Now().Add(-ago.Duration)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		at, err := time.ParseInLocation(layout, text, time.Local)
		if err != nil {
			continue
		}
		if f.isEnd && layout == time.DateOnly {
			at = at.AddDate(0, 0, 1)
		}
		*f.at, f.lacksOffset = at, layout != time.RFC3339
		return nil
	}
	return errors.New("write a time ago such as 7d or 12h, a date such as 2026-12-01, or a time such as 2026-12-01T09:00:00-05:00")
}
