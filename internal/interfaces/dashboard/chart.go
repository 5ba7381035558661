package dashboard

import (
	"fmt"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/jobs/health"
	"github.com/waybill/waybill/internal/lib/english"
)

// A chart is drawn in a box that is 100 high and 10 wide for each interval, and the browser stretches it.
const (
	chartHeight = 100
	columnWidth = 10
	// minBarHeight keeps one failure visible on top of a thousand successes.
	minBarHeight = 3
)

// period is how far back the charts go.
type period struct {
	name      string
	interval  time.Duration
	intervals int
}

var periods = []period{{"30 min", time.Minute, 30}, {"6 h", 10 * time.Minute, 36}, {"24 h", 30 * time.Minute, 48}}

func periodOf(v *pageRequest) period {
	for _, p := range periods {
		if p.name == v.FormValue("period") {
			return p
		}
	}
	return periods[0]
}

func periodTabs(v *pageRequest) []tab {
	return tabs(v, "period", periods[0].name, periods[1].name, periods[2].name)
}

// charts is a target's outcomes and its budget, over the same intervals.
type charts struct {
	Period  string
	Width   int
	Columns []column
	Sum     health.Point // its Left is the least
	Peak    int          // the most writes that ended in one interval
	// Level is the budget as the points of a line. It is empty if no limit is known.
	Level string
}

// column is one interval of both charts.
type column struct {
	X                int
	Bars             []bar
	Throttled        bool
	Outcomes, Budget string // for its tooltips
}

type bar struct {
	Tone      string
	Y, Height float64
}

// Least returns the smallest share of the budget that was left, in per cent.
func (c *charts) Least() int { return percent(c.Sum.Left) }

func percent(share float64) int { return int(100 * min(max(share, 0), 1)) }

func draw(history []health.Point, p period) *charts {
	c := &charts{Period: p.name, Width: len(history) * columnWidth, Sum: health.Point{Left: 1}}
	for _, point := range history {
		c.Peak = max(c.Peak, point.Done+point.Failed+point.InDoubt)
		c.Sum.Done, c.Sum.Failed, c.Sum.InDoubt = c.Sum.Done+point.Done, c.Sum.Failed+point.Failed, c.Sum.InDoubt+point.InDoubt
		c.Sum.Requests, c.Sum.Throttles = c.Sum.Requests+point.Requests, c.Sum.Throttles+point.Throttles
		c.Sum.Left, c.Sum.Limited = min(c.Sum.Left, point.Left), c.Sum.Limited || point.Limited
	}
	var level strings.Builder
	for i, point := range history {
		at, x, y := point.At.UTC().Format("15:04 UTC"), i*columnWidth, chartHeight-percent(point.Left)
		c.Columns = append(c.Columns, column{
			X: x, Bars: stack(point, c.Peak), Throttled: point.Throttles > 0,
			Outcomes: fmt.Sprintf("%s: %s done, %s failed, %s in doubt", at, english.Number(point.Done), english.Number(point.Failed), english.Number(point.InDoubt)),
			Budget:   fmt.Sprintf("%s: %d%% left at the least, %s, %s", at, percent(point.Left), english.Count(point.Requests, "request"), english.Count(point.Throttles, "throttle")),
		})
		if i == 0 {
			fmt.Fprintf(&level, "0,%d ", y)
		}
		fmt.Fprintf(&level, "%d,%d ", x+columnWidth/2, y)
		if i == len(history)-1 {
			fmt.Fprintf(&level, "%d,%d", c.Width, y)
		}
	}
	if c.Sum.Limited {
		c.Level = level.String()
	}
	return c
}

// stack returns the stacked bars of one interval's outcomes, with the dead letters on top.
func stack(point health.Point, peak int) (bars []bar) {
	top := float64(chartHeight)
	for _, part := range []struct {
		tone string
		n    int
	}{{good, point.Done}, {warning, point.InDoubt}, {bad, point.Failed}} {
		if part.n > 0 {
			height := max(float64((chartHeight-2*minBarHeight)*part.n)/float64(peak), minBarHeight)
			top -= height
			bars = append(bars, bar{Tone: part.tone, Y: top, Height: height})
		}
	}
	return bars
}
