package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// listening is the line in which Waybill, and so every peer, gives its address.
var listening = regexp.MustCompile(`msg=listening address=(\S+)`)

// process is a contender that serves HTTP on loopback.
type process struct {
	address   string
	startedAt time.Time
	command   *exec.Cmd
	ended     chan struct{}
}

// start returns once the command listens.
func start(command *exec.Cmd) (*process, error) {
	output, err := command.StderrPipe()
	if err != nil {
		return nil, err
	}
	p := &process{command: command, startedAt: time.Now(), ended: make(chan struct{})}
	if err := command.Start(); err != nil {
		return nil, err
	}
	var said strings.Builder
	lines := bufio.NewScanner(output)
	for p.address == "" && lines.Scan() {
		fmt.Fprintln(&said, lines.Text())
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			p.address = match[1]
		}
	}
	if p.address == "" {
		return nil, fmt.Errorf("%s ended before it listened (%w): %s", command, command.Wait(), &said)
	}
	go func() {
		defer close(p.ended)
		_, _ = io.Copy(io.Discard, output)
		_ = command.Wait() // it is the signal that ended it
	}()
	return p, nil
}

// stop lets it finish, and write its profile.
func (p *process) stop() { p.end(syscall.SIGTERM) }
func (p *process) kill() { p.end(syscall.SIGKILL) }

func (p *process) end(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // fails only if it has ended
	<-p.ended
}

func (p *process) cpuTime() (time.Duration, error) {
	proc, err := procfs.NewProc(p.command.Process.Pid)
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return cpuTimeOf(stat), err
}

// cpuTimeOf includes the children that have ended.
func cpuTimeOf(stat procfs.ProcStat) time.Duration {
	const tick = 10 * time.Millisecond
	return time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
}

// peakMegabytes reads /proc, as the peak that wait reports starts from the parent's.
func (p *process) peakMegabytes() (float64, error) {
	proc, err := procfs.NewProc(p.command.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / 1e6, err
}

// cpuMeter measures what a process and its database use from the time that it is made.
func cpuMeter(ctx context.Context, p *process, d *database) func() (own, database time.Duration, err error) {
	ownBefore, ownErr := p.cpuTime()
	databaseBefore, databaseErr := d.cpuTime(ctx)
	before := errors.Join(ownErr, databaseErr)
	return func() (time.Duration, time.Duration, error) {
		own, ownErr := p.cpuTime()
		database, databaseErr := d.cpuTime(ctx)
		return own - ownBefore, database - databaseBefore, errors.Join(before, ownErr, databaseErr)
	}
}
