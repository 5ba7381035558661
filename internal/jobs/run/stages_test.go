package run

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
)

func TestStagesAdvance(t *testing.T) {
	tests := []struct {
		name, stored, wantCheckpoint, wantErr string
		wantFinished                          bool
	}{
		{name: "a new run starts at the first stage", stored: `null`, wantCheckpoint: `{"stage":"copy"}`},
		{name: "a resumed run continues its stage", stored: `{"stage":"copy","after":500}`, wantCheckpoint: `{"stage":"copy","after":1000}`},
		{name: "a stage finishes the run", stored: `{"stage":"finish"}`, wantCheckpoint: `{"stage":"finish"}`, wantFinished: true},
		{name: "a stage's error is returned as it is", stored: `{"stage":"broken"}`, wantErr: "the shop is down"},
		{name: "an unknown stage is an error", stored: `{"stage":"polish"}`, wantErr: `this release has no stage "polish"`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var at Position
			if err := json.Unmarshal([]byte(test.stored), &at); err != nil {
				t.Fatal(err)
			}
			stages := Stages{
				FirstStage: func(context.Context) (Progress, error) {
					at.Enter("copy")
					return Progress{}, nil
				},
				"copy": func(context.Context) (Progress, error) {
					at.After += 500
					return Progress{}, nil
				},
				"finish": func(context.Context) (Progress, error) { return Progress{Finished: true}, nil },
				"broken": func(context.Context) (Progress, error) { return Progress{}, errors.New("the shop is down") },
			}
			progress, err := stages.Advance(t.Context(), at.Stage, &at)
			if err != nil || test.wantErr != "" {
				if err == nil || err.Error() != test.wantErr {
					t.Fatalf("the error is %v, want %q", err, test.wantErr)
				}
				return
			}
			checkpoint, err := json.Marshal(progress.Checkpoint)
			if err != nil {
				t.Fatal(err)
			}
			if string(checkpoint) != test.wantCheckpoint || progress.Finished != test.wantFinished {
				t.Errorf("got %s and finished %t, want %s and %t", checkpoint, progress.Finished, test.wantCheckpoint, test.wantFinished)
			}
		})
	}
}
