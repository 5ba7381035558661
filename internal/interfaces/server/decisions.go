package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/usererr"
)

const batchPage = 500

// decide applies one decision to one write.
type decide func(ctx context.Context, id int64) error

// A verb checks a decision, and returns how to apply it.
type verb func(who outbox.Attribution, d api.Decision) (decide, error)

func (s *server) registerDecisions(routes huma.API) {
	s.registerVerb(routes, "retry", "Send again, as it is or with an edited body", s.retry)
	s.registerVerb(routes, "resolve", "Record as applied or not applied", s.resolve)
	s.registerVerb(routes, "cancel", "Withdraw or dismiss", s.cancel)
}

// registerVerb registers a verb twice: for one write, and for all that match a filter.
func (s *server) registerVerb(routes huma.API, name, summary string, verb verb) {
	prepare := func(ctx context.Context, d api.Decision) (decide, error) {
		return verb(outbox.Attribution{Actor: principalOf(ctx).origin, Note: d.Note}, d)
	}
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: name + "-write", Method: http.MethodPost, Path: "/writes/{id}/" + name,
		Summary: summary + ": one write.", MaxBodyBytes: 2 * provider.MaxBody,
	}, func(ctx context.Context, in *struct {
		ID   int64 `path:"id"`
		Body *api.Decision
	}) (api.Write, error) {
		apply, err := prepare(ctx, orZero(in.Body))
		if err == nil {
			err = apply(ctx, in.ID)
		}
		if err != nil {
			return api.Write{}, err
		}
		return s.showWrite(ctx, in.ID)
	})

	route(s, routes, operatorOnly, huma.Operation{
		OperationID: name + "-writes", Method: http.MethodPost, Path: "/writes/" + name,
		Summary: summary + ": all that match a filter.",
	}, func(ctx context.Context, in *body[api.Decision]) (api.Batch, error) {
		switch {
		case in.Body.Filter == nil || *in.Body.Filter == api.WriteFilter{}:
			return api.Batch{}, newProblem(http.StatusBadRequest, "name a write, or give a filter; state dead selects every dead letter")
		case in.Body.Body != nil || in.Body.DestinationID != "":
			return api.Batch{}, newProblem(http.StatusBadRequest, "an edited body or a destination's id fits only one write; name it")
		}
		apply, err := prepare(ctx, in.Body)
		if err != nil {
			return api.Batch{}, err
		}
		return s.decideAll(ctx, *in.Body.Filter, apply)
	})
}

func (s *server) retry(who outbox.Attribution, d api.Decision) (decide, error) {
	retry := outbox.Retry{Attribution: who, Force: d.Force}
	if d.Body != nil {
		retry.Body = []byte(*d.Body)
	}
	if d.Render && d.Body != nil {
		return nil, newProblem(http.StatusBadRequest, "give either a body or render")
	}
	return func(ctx context.Context, id int64) error { return s.Inbox.Retry(ctx, id, retry, d.Render) }, nil
}

func (s *server) resolve(who outbox.Attribution, d api.Decision) (decide, error) {
	if d.Applied == nil || !*d.Applied && d.DestinationID != "" {
		return nil, newProblem(http.StatusBadRequest, "say whether the write took effect, with applied set to true or false; only if it did can it have a destination_id")
	}
	return func(ctx context.Context, id int64) error {
		_, err := s.Outbox.Resolve(ctx, id, outbox.Resolution{Attribution: who, Applied: *d.Applied, FoundID: d.DestinationID})
		return err
	}, nil
}

func (s *server) cancel(who outbox.Attribution, _ api.Decision) (decide, error) {
	return func(ctx context.Context, id int64) error {
		_, err := s.Outbox.Cancel(ctx, id, who)
		return err
	}, nil
}

// decideAll applies a decision to each write that matches a filter, oldest first so that retries keep their order. A
// write that is refused does not stop the rest.
func (s *server) decideAll(ctx context.Context, in api.WriteFilter, apply decide) (api.Batch, error) {
	batch := api.Batch{Changed: []string{}, Refused: []api.Refusal{}}
	filter, err := readFilter(in)
	if err != nil {
		return batch, err
	}
	if len(filter.States) == 0 {
		filter.States = deadStates
	}
	for after := int64(0); ; {
		writes, err := s.Reports.List(ctx, filter, after, batchPage)
		if err != nil || len(writes) == 0 {
			return batch, err
		}
		for _, w := range writes {
			after = w.ID
			err := apply(ctx, w.ID)
			switch refusal, refused := errors.AsType[*usererr.Error](err); {
			case refused:
				batch.Refused = append(batch.Refused, api.Refusal{ID: formatID(w.ID), Detail: refusal.Message})
			case err != nil:
				return batch, err
			default:
				batch.Changed = append(batch.Changed, formatID(w.ID))
			}
		}
	}
}
