package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/testenv"
)

// The README's walk runs as written, but for its ports and the time that a person takes to type.
func TestBinaryDoesWhatTheReadmeSays(t *testing.T) {
	t.Parallel()
	needShell(t)
	dir, simulator, waybill := t.TempDir(), freeAddress(t), freeAddress(t)
	if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(testenv.Root(), "examples"))); err != nil {
		t.Fatal(err)
	}
	adapt := strings.NewReplacer("127.0.0.1:8480", simulator, "127.0.0.1:8470", waybill,
		"waybill sim &", "waybill sim --listen "+simulator+" &", "waybill init", "waybill init --listen "+waybill)
	script := ""
	for _, b := range blocksOf(t, "../README.md") {
		if !slices.Contains([]string{"Send a write", "Sync a catalog or stock", "Get orders into an ERP"}, b.heading) {
			continue
		}
		if b.language == "toml" { // the server is restarted by stopping it, and doctor then serves itself
			b.text = "cat >> waybill.toml <<'END'\n" + b.text + "END\nkill %2; wait %2; waybill doctor\n"
		}
		script += adapt.Replace(b.text)
	}
	output := runShell(t, dir, script)
	contains(t, "output", output, `"gid://shopify/Product/1"`, "2 to create", "done: 2 created.", "done: 4 updated.", "pass  erp connection")
}

func TestTheExampleLeavesAnotherServerAlone(t *testing.T) {
	t.Parallel()
	needShell(t)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it was sent %s %s", r.Method, r.URL) }))
	defer other.Close()
	port := strings.TrimPrefix(other.URL, "http://127.0.0.1:")
	example := exec.CommandContext(t.Context(), filepath.Join(testenv.Root(), "examples", "orders-to-erp", "run.sh"))
	example.Env = append(os.Environ(), "SIM_PORT="+port, "WAYBILL_PORT="+port)
	output, err := example.CombinedOutput()
	equal(t, "error", fmt.Sprint(err), "exit status 1")
	contains(t, "output", string(output), "Port "+port+" is in use")
}
