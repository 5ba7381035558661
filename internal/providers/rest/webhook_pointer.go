package rest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
)

// A pointer is a webhook that holds no records, and only gives the addresses at which they can be read.

// pathsOf returns where on the target a pointer says that its records are.
func (w *webhookReader) pathsOf(m source.Message) (paths []string, err error) {
	addresses, err := w.fetch.All(maxPointers, m.Body, provider.HeadersAsJSON(m.Header))
	if err != nil {
		return nil, fmt.Errorf("fetch: %w", err)
	}
	for _, address := range addresses {
		text := gjson.ParseBytes(address).Str
		if text == "" {
			return nil, fmt.Errorf("fetch: it must give an address, and gave %.80s", address)
		}
		path, err := pathOnTarget(w.baseURL, "/", text)
		if err != nil {
			return nil, fmt.Errorf("fetch: %w", err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Follow reads each page of each address in a pointer. If one address fails, the others are still read.
func (s *Source) Follow(ctx context.Context, pointer source.Event, store func([]source.Event) error) (problem string, err error) {
	w := s.webhooks
	if w == nil || w.fetch == nil {
		return "a pointer cannot be followed, as the target's webhooks no longer have fetch", nil
	}
	paths, invalid := w.pathsOf(pointer.Message)
	if invalid != nil {
		problem = "a webhook cannot be read: " + invalid.Error()
	}
	for _, path := range paths {
		walk := w.pointedList.Walk(w.baseURL, nil)
		walk.Path = path
		isEmpty := true
		err := walk.Each(ctx, s.targets, target.Read{Target: s.name, WaitsIfPaused: true}, func(page Page) error {
			isEmpty = isEmpty && len(page.Items) == 0
			return store(w.records.events(pointer.Topic, page.Items, time.Now()))
		})
		switch failure, isListError := errors.AsType[*ListError](err); {
		case isListError:
			problem = "a webhook's records could not be fetched: " + failure.Error()
		case err != nil:
			return "", err
		case isEmpty: // The records may be slow to appear in the list.
			withoutQuery, _, _ := strings.Cut(path, "?")
			problem = "a webhook points to a list with no records: GET " + withoutQuery
		}
	}
	return problem, nil
}
