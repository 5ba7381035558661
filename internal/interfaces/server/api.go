package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/version"
	"github.com/waybill/waybill/internal/providers/rest"
)

const openAPIPath = api.Prefix + "/openapi"

// limitedJSON is JSON under the gateway's nesting limit.
var limitedJSON = huma.Format{
	Marshal: huma.DefaultJSONFormat.Marshal,
	Unmarshal: func(body []byte, into any) error {
		if err := rest.CheckNesting(body); err != nil {
			return err
		}
		return huma.DefaultJSONFormat.Unmarshal(body, into)
	},
}

func (s *server) registerAPI() {
	settings := huma.DefaultConfig("Waybill", version.Current().Version)
	settings.OpenAPIPath = openAPIPath
	settings.DocsPath = ""    // that page loads scripts from elsewhere
	settings.SchemasPath = "" // with the next line, keeps $schema out of replies
	settings.CreateHooks = nil
	settings.Formats = map[string]huma.Format{"application/json": limitedJSON, "json": limitedJSON}
	settings.Transformers = append(settings.Transformers, withoutValues)
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	settings.Security = []map[string][]string{{"token": {}}}

	routes := humago.New(s.api, settings)
	s.registerWrites(routes)
	s.registerDecisions(routes)
	s.registerTargets(routes)
	s.registerAddedTargets(routes)
	s.registerReload(routes)
	s.registerDoctor(routes)
	s.registerProbe(routes)
	s.registerEvents(routes)
	s.registerRoutes(routes)
	s.registerReplays(routes)
	s.registerAdoptions(routes)
	s.registerFiles(routes)
	s.registerSyncs(routes)
	s.registerFeeds(routes)
	s.registerRuns(routes)
	s.registerBooks(routes)
	s.registerReports(routes)
	s.registerHealth(routes)
	s.registerBackup(routes)
	s.registerUsers(routes)
	s.access["/"] = anyCaller
	s.api.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, newProblem(http.StatusNotFound,
			"there is no route for this %s; a target's paths start with /t/TARGET/, and %s/openapi.json lists the rest", r.Method, api.Prefix))
	})
}

type body[T any] struct{ Body T }

// orZero returns a request's optional body, or the zero value if it was left out.
func orZero[T any](given *T) T { return *cmp.Or(given, new(T)) }

type byID struct {
	ID int64 `path:"id"`
}

type byName struct {
	Name string `path:"name"`
}

// route registers one API operation, with its access rule and error handling.
func route[In, Out any](s *server, routes huma.API, who access, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	s.grant(who, &op)
	huma.Register(routes, op, func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.problemFor(err)
		}
		return &body[Out]{Body: out}, nil
	})
}

// registerStream registers a route whose body may be too large to hold.
func (s *server) registerStream(routes huma.API, who access, op huma.Operation, handle func(http.ResponseWriter, *http.Request) error) {
	s.grant(who, &op)
	routes.OpenAPI().AddOperation(&op)
	s.api.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			writeProblem(w, s.problemFor(err))
		}
	})
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

// formatReference is formatID for an id that may be absent.
func formatReference(id int64) string {
	if id == 0 {
		return ""
	}
	return formatID(id)
}

// splitNames reads a list with commas, as people type it.
func splitNames[T ~string](list string) (names []T) {
	if list == "" {
		return nil
	}
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		names = append(names, T(strings.NewReplacer("-", "_", " ", "_").Replace(strings.TrimSpace(name))))
	}
	return names
}
