package torture

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/testenv"
)

var sabotageFlag = flag.Bool("sabotage", false, "build Waybill with each defence taken out in turn, and expect the checker to notice")

// edit replaces text that occurs once in a file.
type edit struct{ file, old, new string }

var sabotages = []struct {
	name   string
	edits  []edit
	plan   plan
	breach Breach
}{
	{
		name:   "key",
		edits:  []edit{{"internal/core/target/http.go", "request.GetBody = nil", `request.GetBody = nil; request.Header.Set("Idempotency-Key", fmt.Sprint(time.Now().UnixNano()))`}},
		plan:   plan{only: []string{"kill", "lost-replies"}},
		breach: Doubled,
	},
	{
		name:   "fence",
		edits:  []edit{{"internal/core/target/fence.go", "if stored == t.fence && stored != 0 {", "if true {"}},
		plan:   plan{postgresNodes: 3, only: []string{"freeze", "partition"}, writes: 3000, faults: 30},
		breach: Unfenced,
	},
	{
		name:   "duplicate marker",
		edits:  []edit{{"internal/core/inbox/receive.go", `if e.EventID == "" {`, "if true {"}},
		plan:   plan{only: []string{"lost-replies"}},
		breach: Doubled,
	},
	{
		name:   "order rule",
		edits:  []edit{{"internal/core/outbox/order_keys.go", "for _, key := range orderKeys(w.Write, w.plan) {", "for _, key := range orderKeys(w.Write, w.plan)[:0] {"}},
		plan:   plan{only: []string{"kill", "lost-replies"}},
		breach: OutOfOrder,
	},
	{
		name:   "identity",
		edits:  []edit{{"internal/core/flow/find.go", "identityKey(r.action.Target, r.step.identityScope,", "identityKey(r.action.Target, r.step.identityScope+r.Resource.ID,"}},
		plan:   plan{only: []string{"kill", "lost-replies"}},
		breach: Doubled,
	},
}

func TestBinaryIsCaughtWithoutEachDefence(t *testing.T) {
	for _, s := range sabotages {
		t.Run(s.name, func(t *testing.T) {
			overlay := overlayOf(t, s.edits) // always, so that an edit is kept up with its line
			if !*sabotageFlag {
				return
			}
			s.plan.binary, s.plan.writes = testenv.BinaryWith(t, "-overlay", overlay), cmp.Or(s.plan.writes, 2000)
			// The lease stands in front of the fence, and leaves it so little to do that one run may miss it.
			for range 3 {
				if cases := torture(t, s.plan).Found[s.breach]; len(cases) > 0 {
					t.Logf("caught: %d %s, such as %s", len(cases), s.breach, cases[0])
					return
				}
			}
			t.Errorf("the checker found nothing %s", s.breach)
		})
	}
}

// overlayOf has go build read edited copies of some files, so the product needs no switch.
func overlayOf(t *testing.T, edits []edit) string {
	t.Helper()
	save := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "overlay")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, e := range edits {
		path := filepath.Join(testenv.Root(), e.file)
		source, err := os.ReadFile(path)
		if times := strings.Count(string(source), e.old); times != 1 {
			t.Fatalf("%s has %q %d times (%v); point this edit at where the defence is now", e.file, e.old, times, err)
		}
		overlay.Replace[path] = save([]byte(strings.Replace(string(source), e.old, e.new, 1)))
	}
	encoded, _ := json.Marshal(overlay)
	return save(encoded)
}
