package main

import (
	"math"
	"testing"

	"github.com/waybill/waybill/sim"
)

func TestFiguresAndVerdicts(t *testing.T) {
	var twoHundred sample
	for n := 200; n > 0; n-- {
		twoHundred = append(twoHundred, float64(n))
	}
	unmeasured := sample{}.median()
	for _, c := range []struct{ name, got, want string }{
		{"odd rounds", sample{3000, 1000, 1200.4}.show(0), "1,200 (1,000–3,000)"},
		{"even rounds", sample{4, 1, 2, 3}.show(1), "2.5 (1.0–4.0)"},
		{"one round", sample{0.256}.show(2), "0.26"},
		{"no round", sample{}.show(2), ""},
		{"ratios", sample{10, 40, 90}.over(sample{10, 10, 30}).show(1), "3.0 (1.0–4.0)"},
		{"differences", sample{1, 5}.less(sample{3, 1}).show(0), "1 (-2 to 4)"},
		{"p99", number(twoHundred.p99(), 0), "198"},
		{"p99 of a few", number(sample{2, 9, 4}.p99(), 0), "9"},
		{"on the line", verdict(atLeast(3, 3), atMost(50, 50), none(0)), "yes"},
		{"too little", verdict(atLeast(2.99, 3), atMost(1, 50)), "**no**"},
		{"too much", verdict(atMost(51, 50)), "**no**"},
		{"one fault", verdict(none(1)), "**no**"},
		{"part unmeasured", verdict(atLeast(unmeasured, 3), none(0)), ""},
		{"a miss beside it", verdict(atLeast(unmeasured, 3), none(1)), "**no**"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, c.got, c.want)
		}
	}
}

func TestTheBucketsLevelCannotInflateTheShare(t *testing.T) {
	// The plan restores ten writes a second.
	for _, c := range []struct {
		name   string
		moment func(n int) float64
		want   float64
	}{
		{"at the rate", func(n int) float64 { return float64(n) / 10 }, 1},
		{"at half the rate", func(n int) float64 { return float64(n) / 5 }, 0.5},
		{"draining the bucket", func(n int) float64 { return float64(n) / 12 }, 1},
		{"in bursts", func(n int) float64 { return float64(n / 20 * 2) }, 1},
		{"stalled", func(n int) float64 { return min(float64(n)/10, 20) }, 0},
	} {
		var moments []float64
		for n := range 450 {
			moments = append(moments, c.moment(n))
		}
		if got := steadyShare(sim.Standard, moments, 5, 35); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestFates(t *testing.T) {
	for state, want := range map[told][3]fate{
		toldDone:    {lostSilently, appliedOnce, doubled},
		toldFailed:  {failedTruly, failedYetApplied, doubled},
		toldInDoubt: {inDoubt, inDoubt, doubled},
	} {
		if got := [3]fate{fateOf(state, 0), fateOf(state, 1), fateOf(state, 2)}; got != want {
			t.Errorf("%s, applied 0, 1 and 2 times: got %v, want %v", state, got, want)
		}
	}
}
