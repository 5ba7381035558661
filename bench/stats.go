package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// sample is several measurements of one thing. An empty one has no figures:
// they are NaN, which meets no target.
type sample []float64

func each[T, U any](items []T, pick func(T) U) []U {
	picked := make([]U, len(items))
	for i, item := range items {
		picked[i] = pick(item)
	}
	return picked
}

// across takes one figure from each round.
func across[R any](rounds []R, pick func(R) float64) sample { return each(rounds, pick) }

// total is for faults, of which a median would hide a rare one.
func total[R any](rounds []R, pick func(R) int) (sum int) {
	for _, round := range rounds {
		sum += pick(round)
	}
	return sum
}

func (s sample) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// p99 is the least measurement that 99% of them do not exceed.
func (s sample) p99() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(s))[(99*len(s)+99)/100-1]
}

// over and less go round by round, so that each figure meets the one measured beside it.
func (s sample) over(other sample) sample {
	return s.pair(other, func(a, b float64) float64 { return a / b })
}

func (s sample) less(other sample) sample {
	return s.pair(other, func(a, b float64) float64 { return a - b })
}

func (s sample) pair(other sample, combine func(a, b float64) float64) sample {
	paired := make(sample, min(len(s), len(other)))
	for i := range paired {
		paired[i] = combine(s[i], other[i])
	}
	return paired
}

// show gives the median, and in brackets the least and the most.
func (s sample) show(decimals int) string {
	switch len(s) {
	case 0:
		return ""
	case 1:
		return number(s[0], decimals)
	}
	to := "–"
	if slices.Min(s) < 0 {
		to = " to " // a dash would read as a sign
	}
	return fmt.Sprintf("%s (%s%s%s)", number(s.median(), decimals), number(slices.Min(s), decimals), to, number(slices.Max(s), decimals))
}

func number(x float64, decimals int) string {
	if decimals == 0 {
		return count(int(math.Round(x)))
	}
	return fmt.Sprintf("%.*f", decimals, x)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
