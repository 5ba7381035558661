package main

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

func (b *bench) describeMachine() (string, error) {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cores, err := system.CPUInfo()
	if err != nil {
		return "", err
	}
	disk, err := newDiskProbe(b.dir, sqlite)
	if err != nil {
		return "", err
	}
	defer disk.Close()
	syncs := make(sample, 200)
	for i := range syncs {
		took, err := disk.sync()
		if err != nil {
			return "", err
		}
		syncs[i] = milliseconds(took)
	}
	return fmt.Sprintf("Measured on %d cores (%s), %s/%s, with %s. A disk sync takes %.2f ms.\n"+
		"Seed: %d. Rounds: %d. A figure is their median, with the least and the most in brackets.%s",
		runtime.NumCPU(), cores[0].ModelName, runtime.GOOS, runtime.GOARCH, runtime.Version(), syncs.median(),
		b.seed, b.rounds, sized(b, "", " **These are the small sizes of a smoke run.**")), nil
}

// diskProbe times the least that a commit can cost: one page of a log written in place, and synced.
type diskProbe struct {
	*os.File
	flush func(fd int) error
}

func newDiskProbe(dir string, like engine) (*diskProbe, error) {
	file, err := os.CreateTemp(dir, "sync")
	return &diskProbe{File: file, flush: like.syncCall()}, err
}

func (d *diskProbe) sync() (time.Duration, error) {
	page := make([]byte, 4096)
	began := time.Now()
	if _, err := d.WriteAt(page, 0); err != nil {
		return 0, err
	}
	err := d.flush(int(d.Fd()))
	return time.Since(began), err
}
