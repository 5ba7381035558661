// Package catalog makes a shop's products match a file.
//
// A sync reads the file, reads the shop, and stores a plan with a row for each
// product. It then sends the plan's writes, and reads the products back. It
// holds one chunk in memory at a time, and spills the rest to the database.
package catalog

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	runName            = "products"
	defaultIDMetafield = "waybill.source_id"
	// longPause is the gap between two iterations after which the shop may no longer be as the plan saw it.
	longPause = time.Minute
)

// metafieldName is compiled at its first use, since its counted repeats make it large, and most servers never need it.
var metafieldName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]{3,255}\.[\w-]{2,64}$`) })

// Service starts catalog syncs, and carries them out.
type Service struct{ bulk *bulk.Service }

// New returns a service, and registers the handler of a catalog sync with the runner.
func New(b *bulk.Service) *Service {
	s := &Service{bulk: b}
	b.Runner.HandleNamed(run.SyncKind, runName, s.advance)
	return s
}

// input is what a run stores of its request.
type input struct {
	api.ProductSync
	Table *sheet.Table `json:"table,omitempty"` // nil for JSONL
}

// Sync starts a run, and returns its id. It refuses a request whose options or whole file are at fault.
func (s *Service) Sync(ctx context.Context, origin string, request api.ProductSync) (int64, error) {
	if _, err := s.bulk.Shop(request.Target); err != nil {
		return 0, err
	}
	if err := run.CheckOptions(request.SyncOptions); err != nil {
		return 0, err
	}
	if request.IDMetafield != "" && (request.IDColumn == "" || !metafieldName().MatchString(request.IDMetafield)) {
		return 0, usererr.New(usererr.ErrInvalid, "--id-metafield goes with --id-column, and is written as namespace.key, such as erp.item_no")
	}
	file, err := s.bulk.Runner.File(ctx, request.FileID)
	if err != nil {
		return 0, err
	}
	in := input{ProductSync: request}
	if err := in.inspect(file.Source(in.SyncOptions)); err != nil {
		return 0, run.RefuseFile(file, err)
	}
	return s.bulk.Runner.QueueSync(ctx, run.Run{Target: request.Target, Kind: run.SyncKind, Name: runName, Origin: origin, FileName: file.Name}, request.Feed, in)
}

// Table returns the layout of the file that a run read, or nil if the file was JSONL.
func (s *Service) Table(r *run.Run) (*sheet.Table, error) {
	var in input
	err := r.Decode(&in, &checkpoint{})
	return in.Table, err
}

// inspect checks that the file can be read, and records the layout of a table.
func (in *input) inspect(source sheet.Source) error {
	if source.IsJSON() {
		if len(in.Map) > 0 {
			return sheet.Errorf("it is JSON, and --map is for the headings of a table")
		}
		if metafieldName().MatchString(in.IDColumn) {
			in.IDMetafield = cmp.Or(in.IDMetafield, in.IDColumn)
		}
		return sheet.EachJSON(source.Open(), in.Encoding, func(sheet.JSONLine) error { return nil })
	}
	columns, keyColumn := vocabulary(in.ProductSync)
	table, err := sheet.Inspect(source, columns)
	if err != nil {
		return err
	}
	if keyColumn != "" && !table.Has(keyColumn) {
		return sheet.Errorf("it has no heading %q for --id-column; it has %q", in.IDColumn, table.Headings)
	}
	if m := metafieldHeading.FindStringSubmatch(keyColumn); m != nil {
		in.IDMetafield = cmp.Or(in.IDMetafield, m[2]+"."+m[3])
	}
	table.Numbers.Mark, in.Table = in.Decimal, &table
	return nil
}

// The stages of a run, in order.
const (
	stageReadFile = run.FirstStage
	stageReadShop = "reading the shop"
	stageMatch    = "matching"
	stagePlan     = "planning"
	stageReview   = "reviewing"
	stagePrepare  = "preparing"
	stageQueue    = "queueing"
	stageAwait    = "applying"
	stageReadBack = "reading back"
	stageVerify   = "verifying"
	stageFinish   = "finishing"
)

// checkpoint is the stored progress of a catalog sync.
type checkpoint struct {
	run.Position
	Scope      scope     `json:"scope"`
	Lookups    lookups   `json:"lookups"`
	ShopReadAt time.Time `json:"surveyed_at,omitzero"`
	// Waited means that the run has been held, or has paused for longPause, since it read the shop.
	Waited     bool      `json:"waited,omitempty"`
	AdvancedAt time.Time `json:"stepped_at,omitzero"`
	// ReadAgain means that the planned products have been read again since the last such wait.
	ReadAgain bool         `json:"read_again,omitempty"`
	Sales     salesReading `json:"sales,omitzero"` // only in an undo
}

// job holds a run's decoded input and checkpoint for the length of one iteration.
type job struct {
	*bulk.Service
	*checkpoint
	input
	run  *run.Run
	shop shopify.Client

	fileRows     run.Spill[product]    // a partial product for each row, by groupName
	shopObjects  run.Spill[shopObject] // by the id of their owner, and by each name that a file may use
	matches      run.Spill[match]      // by the product that they match
	soldVariants run.Spill[bool]       // an item for each line of an order, by the id of its variant

	entryLists map[string]*entryList // those that this iteration has read, by definitionKey
}

func (s *Service) advance(ctx context.Context, r *run.Run) (progress run.Progress, err error) {
	runner := s.bulk.Runner
	j := &job{
		Service: s.bulk, checkpoint: &checkpoint{}, run: r,
		fileRows: run.NewSpill[product](runner, r, "file"), shopObjects: run.NewSpill[shopObject](runner, r, "shop"), matches: run.NewSpill[match](runner, r, "matches"),
		soldVariants: run.NewSpill[bool](runner, r, "sold"),
	}
	if err := r.Decode(&j.input, j.checkpoint); err != nil {
		return progress, err
	}
	j.shop, err = s.bulk.Shop(r.Target)
	if err != nil {
		return progress, err
	}
	if j.Stage != stageReadFile && j.Stage != stageReadShop && time.Since(j.AdvancedAt) > longPause {
		j.Waited, j.ReadAgain = true, false
	}
	stages := run.Stages{
		stageReadFile: j.readFile,
		stageReadShop: j.readShop,
		stageMatch:    j.match,
		stagePlan:     j.plan,
		stageReview:   j.review,
		stagePrepare:  j.prepare,
		stageQueue:    j.queue,
		stageAwait:    j.await,
		stageReadBack: j.readBack,
		stageVerify:   j.verify,
		stageFinish:   j.finish,
	}
	if r.Undoes != 0 {
		stages[stageReadFile], stages[stageReadShop], stages[stagePlan] = j.beginUndo, j.readUndoneProducts, j.planUndo
	}
	progress, err = stages.Advance(ctx, j.Stage, j.checkpoint)
	j.Waited = j.Waited || progress.Hold != ""
	j.AdvancedAt = time.Now()
	return progress, err
}

// keyMetafield returns the metafield in which the shop keeps the key that the source system gives a product.
func (in input) keyMetafield(key string) metafield {
	namespace, name, _ := strings.Cut(cmp.Or(in.IDMetafield, defaultIDMetafield), ".")
	return metafield{Namespace: namespace, Key: name, Value: key}
}
