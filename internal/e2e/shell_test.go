package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/waybill/waybill/internal/testenv"
)

// shellPrelude defines start, which runs a server in the background and returns once that very process says that it is
// listening. If it never does, the script ends, since whatever else answers at its address is not the test's.
const shellPrelude = `set -e; trap 'kill $(jobs -p) || true; wait; cat "$LOGS"/* >&2' EXIT
	start() {
		local log; log=$(mktemp "$LOGS/server.XXXXXX")
		"$@" > "$log" 2>&1 &
		for _ in $(seq 1200); do
			kill -0 $! || break
			grep -Eq 'msg=listening |an ERP are at ' "$log" && return
			sleep 0.1
		done
		echo "$* did not start" >&2; exit 1
	}
	`

var serverInBackground = regexp.MustCompile(`(?m)^(.+) &$`)

// shellCommand returns the command for a script from the manual, with the real binary on its path. A person takes
// longer to type than a server to start, so the script waits for each server that it puts in the background.
func shellCommand(t *testing.T, dir, script string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-c", shellPrelude+serverInBackground.ReplaceAllString(script, "start $1"))
	path := filepath.Dir(testenv.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	command.Dir, command.Env = dir, append(os.Environ(), "PATH="+path, "WAYBILL_TOKEN=", "LOGS="+t.TempDir())
	return command
}

// runShell runs a shellCommand, and returns its output.
func runShell(t *testing.T, dir, script string) string {
	t.Helper()
	output, err := shellCommand(t, dir, script).CombinedOutput()
	if err != nil {
		t.Fatalf("the script: %v: %s", err, output)
	}
	return string(output)
}

func TestBinaryScriptEndsIfItsServerDoesNotStart(t *testing.T) {
	t.Parallel()
	needShell(t)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it was sent %s %s", r.Method, r.URL) }))
	defer other.Close()
	taken := other.Listener.Addr().String()
	for _, server := range []string{
		"waybill sim --listen " + taken + " &",
		"waybill init --shop http://" + freeAddress(t) + " --client-id sim --client-secret sim --listen " + taken + "\nwaybill serve &",
	} {
		output, err := shellCommand(t, t.TempDir(), server+"\ncurl "+other.URL).CombinedOutput()
		equal(t, "it failed", err != nil, true)
		contains(t, "output", string(output), "did not start", taken)
	}
}
