package testenv

import (
	_ "embed" // for the seed script
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// How to sign in to a seeded Tryton. tryton_seed.py says what it holds.
const (
	TrytonLogin    = "admin"
	TrytonPassword = "waybill-test-1"
	TrytonDatabase = "erp"
)

// debianPython is the interpreter that Debian's Tryton packages are installed for.
const debianPython = "/usr/bin/python3"

//go:embed tryton_seed.py
var trytonSeed string

// Tryton starts a real ERP with a new database on a loopback port, and returns its URL.
// Making the database takes about half a minute, so a short test run skips it.
func Tryton(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("starts Tryton, which takes half a minute")
	}
	if exec.CommandContext(t.Context(), debianPython, "-c", "import proteus, trytond.modules.sale").Run() != nil {
		Missing(t, "Tryton, from Debian's tryton-server, tryton-proteus and tryton-modules-sale")
	}
	dir, address := t.TempDir(), FreeAddress(t)
	for name, text := range map[string]string{
		"trytond.conf":             fmt.Sprintf("[database]\nuri = sqlite://\npath = %s\n[web]\nlisten = %s\n", dir, address),
		"password":                 TrytonPassword,
		TrytonDatabase + ".sqlite": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	python := func(arguments ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), debianPython, arguments...)
		command.Env = append(os.Environ(), "TZ=UTC", "PYTHONWARNINGS=ignore", "DB_NAME="+TrytonDatabase,
			"TRYTOND_CONFIG="+filepath.Join(dir, "trytond.conf"), "TRYTONPASSFILE="+filepath.Join(dir, "password"))
		return command
	}

	activate := python("/usr/bin/trytond-admin", "-d", TrytonDatabase, "--email", "admin@example.com", "-u", "sale", "--activate-dependencies")
	seed := python("-")
	seed.Stdin = strings.NewReader(trytonSeed)
	for _, step := range []*exec.Cmd{activate, seed} {
		if output, err := step.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", step, err, output)
		}
	}

	server := python("/usr/bin/trytond", "-d", TrytonDatabase)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // The test's context has ended by then, which kills it.
	awaitListener(t, address)
	return "http://" + address
}

func awaitListener(t *testing.T, address string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
			_ = conn.Close()
			return
		}
	}
	t.Fatalf("nothing listens on %s", address)
}
