package run

import (
	"context"
	"fmt"
)

// FirstStage is the stage of a run that has not yet stored a checkpoint.
const FirstStage = ""

// Stage does one iteration of a run. A run stays in a stage until an iteration names another in the checkpoint.
type Stage func(context.Context) (Progress, error)

// Stages holds the stages of one kind of run, by name. The names are stored in
// checkpoints, so changing one would strand the runs that are in that stage.
type Stages map[string]Stage

// Advance does one iteration of the current stage. checkpoint points to the run's decoded
// checkpoint, which the stage may change, and which is stored with the iteration's effects.
func (s Stages) Advance(ctx context.Context, current string, checkpoint any) (Progress, error) {
	stage, known := s[current]
	if !known {
		return Progress{}, fmt.Errorf("this release has no stage %q", current)
	}
	progress, err := stage(ctx)
	progress.Checkpoint = checkpoint
	return progress, err
}
