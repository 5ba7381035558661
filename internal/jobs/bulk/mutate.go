package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// The stages of a bulk mutation, in order.
const (
	stageRead  = run.FirstStage
	stageQueue = "queueing"
	stageAwait = "applying"
)

// mutation is a bulk run's input, ready to make lines of.
type mutation struct {
	*Service
	shopify.BulkMutation
	version string
	run     *run.Run
	fileID  string
	at      *run.Position // the checkpoint; nil before the run is stored
}

func (s *Service) newMutation(r *run.Run, request api.BulkMutation) (m mutation, err error) {
	shop, err := s.Shop(request.Target)
	if err != nil {
		return m, err
	}
	m = mutation{Service: s, version: shop.Version, run: r, fileID: request.FileID}
	m.BulkMutation, err = shopify.ParseBulkMutation(shop.Version, request.Mutation)
	if err != nil {
		return m, usererr.New(usererr.ErrInvalid, "%v", err)
	}
	return m, nil
}

// Mutate starts a run that makes a write of each line of a file, and returns its id.
// It looks at every line first, since whether a repeat is safe depends on the input.
func (s *Service) Mutate(ctx context.Context, origin string, request api.BulkMutation) (int64, error) {
	r := run.Run{Target: request.Target, Kind: RunKind, Name: mutateRun, Origin: origin}
	m, err := s.newMutation(&r, request)
	if err != nil {
		return 0, err
	}
	file, err := s.Runner.File(ctx, request.FileID)
	if err != nil {
		return 0, err
	}
	err = sheet.EachJSON(file.Open(), "", func(line sheet.JSONLine) error {
		draft, _ := m.draft(line)
		if draft != nil && !request.AllowUnsafe && !isSafe(draft.Plan()) {
			return sheet.Errorf("line %d: this %s is not safe to repeat, so if its result were lost it could end in doubt; "+
				"use an upsert, such as productSet with an identifier, or accept that with --allow-unsafe", line.Number, m.Name)
		}
		return nil
	})
	if err != nil {
		return 0, run.RefuseFile(file, err)
	}
	r.FileName = file.Name
	input := mutateInput{request, file.Digest}
	if id, err := s.resumeUnfinished(ctx, r, input); err != nil || id != 0 {
		return id, err
	}
	return s.Runner.Queue(ctx, r, input)
}

type mutateInput struct {
	api.BulkMutation
	Digest string `json:"digest"` // of the file
}

// resumeUnfinished returns the run that an interrupted command left, if this request repeats that command, and
// resumes the run if it has failed. Otherwise it returns 0. A second run would apply each line twice.
func (s *Service) resumeUnfinished(ctx context.Context, r run.Run, input mutateInput) (int64, error) {
	earlier, err := r.Series().Latest(s.DB.Read(ctx), func(other *run.Run) bool {
		var its mutateInput
		return json.Unmarshal(other.Input, &its) == nil && its.Digest == input.Digest && its.Mutation == input.Mutation
	})
	switch {
	case err != nil || earlier == nil:
		return 0, err
	case earlier.State == run.Failed:
		return earlier.ID, s.Runner.Resume(ctx, earlier.ID, r.Origin)
	case earlier.State == run.Running, earlier.State == run.Done && s.hasJustEnded(earlier):
		return earlier.ID, nil
	}
	return 0, nil
}

// hasJustEnded reports whether a run was interrupted by a restart and finished within the last minute, which is to
// say while the repeated command was probably still uploading its file.
func (s *Service) hasJustEnded(r *run.Run) bool {
	return r.CreatedAt.Before(s.createdAt) && r.EndedAt.After(s.createdAt) && time.Since(r.EndedAt) < time.Minute
}

func isSafe(plan provider.Plan) bool {
	return plan.Safety == provider.Keyed || plan.Safety == provider.Repeatable || plan.Unique
}

// draft prepares a line's write, or says why it cannot be one.
func (m mutation) draft(line sheet.JSONLine) (*outbox.Draft, string) {
	if line.Problem != "" {
		return nil, line.Problem
	}
	s, variables := m.run.Submission(provider.Request{}, line.Number), []byte(line.Object)
	if err := rest.CheckJSON(variables); err != nil {
		return nil, fmt.Sprintf("line %d: %v", line.Number, err)
	}
	if m.KeyVariable != "" && gjson.GetBytes(variables, m.KeyVariable).Str == "" {
		variables, _ = sjson.SetBytes(variables, m.KeyVariable, uuid.NewSHA1(uuid.NameSpaceURL, []byte(s.Key)).String())
	}
	s.Request = shopify.GraphQL(m.version, m.Document, variables)
	draft, err := m.Outbox.Prepare(s)
	if err != nil {
		return nil, fmt.Sprintf("line %d: %v", line.Number, err)
	}
	AsLine(draft)
	return draft, ""
}

func (s *Service) advanceMutation(ctx context.Context, r *run.Run) (run.Progress, error) {
	var request api.BulkMutation
	at := &run.Position{}
	if err := r.Decode(&request, at); err != nil {
		return run.Progress{}, err
	}
	m, err := s.newMutation(r, request)
	if err != nil {
		return run.Progress{}, err
	}
	m.at = at
	return run.Stages{stageRead: m.readFile, stageQueue: m.queue, stageAwait: m.await}.Advance(ctx, at.Stage, at)
}

func (m mutation) lines() run.Spill[sheet.JSONLine] {
	return run.NewSpill[sheet.JSONLine](m.Runner, m.run, "file")
}

// readFile is the first stage. It spills the lines of the file.
func (m mutation) readFile(ctx context.Context) (run.Progress, error) {
	file, err := m.Runner.File(ctx, m.fileID)
	if err != nil {
		return run.Progress{}, err
	}
	m.at.Enter(stageQueue)
	return run.Progress{}, m.lines().Fill(ctx, func(put func(string, sheet.JSONLine) error) error {
		return sheet.EachJSON(file.Open(), "", func(line sheet.JSONLine) error { return put(fmt.Sprint(line.Number), line) })
	})
}

// queue is the stage that stores a row and a write for each line, a chunk at a time.
func (m mutation) queue(ctx context.Context) (run.Progress, error) {
	groups, err := m.lines().Groups(ctx, m.at.After, run.ChunkSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(groups) == 0 {
		m.at.Enter(stageAwait)
	}
	rows, drafts := make([]run.Row, len(groups)), make([][]*outbox.Draft, len(groups))
	for i, group := range groups {
		line := group.Items[0]
		rows[i] = run.Row{Number: group.Number, Name: m.Name, Lines: fmt.Sprint(line.Number), Result: run.Updated}
		m.at.After = group.Number
		draft, problem := m.draft(line)
		if draft == nil {
			rows[i].End(run.Refused, problem)
			continue
		}
		if strings.Contains(m.Name, "Create") {
			rows[i].Result = run.Created
		}
		rows[i].Subject = cmp.Or(draft.Plan().Resources...)
		drafts[i] = []*outbox.Draft{draft}
		if err := m.at.AddToPlan(&rows[i], 0, nil); err != nil {
			return run.Progress{}, err
		}
	}
	return run.Progress{Commit: func(tx *db.Tx) error { return m.run.Enqueue(tx, m.Outbox, rows, drafts) }}, nil
}

// await is the stage that waits for the lines' writes, and gives each row its result.
func (m mutation) await(ctx context.Context) (run.Progress, error) {
	rows, err := m.Runner.PendingRows(ctx, m.run.ID, 0, run.ChunkSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(rows) == 0 {
		return run.Progress{Finished: true}, m.lines().Clear(ctx)
	}
	for i := range rows {
		if err := rows[i].AwaitWrites(ctx, m.Outbox); err != nil {
			return run.Progress{}, err
		}
		rows[i].End(rows[i].Result, rows[i].Reason)
	}
	return run.Progress{Commit: func(tx *db.Tx) error { return run.SaveRows(tx, m.run.ID, rows) }}, nil
}
