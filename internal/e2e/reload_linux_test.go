package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
)

func TestBinaryEachNodeReloadsOnSIGHUP(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	n := prepareNodes(t, setup{}).start(2)
	first, second := n.all[0], n.all[1]
	status := func(p *process) api.Status { return decode[api.Status](t, p.get("/api/v1/status")) }
	old := status(first).Config
	file := filepath.Join(n.dir, "waybill.toml")
	text, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, append(text, ordersRoute...), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	hangUp := func(p *process) {
		if err := p.command.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		n.until("the node has reloaded", func() bool { return status(p).Config != old })
	}
	differing := func(p *process) string {
		return p.get("/api/v1/status").get("nodes.#(config_differs==true)#.advertise").Raw
	}

	hangUp(first)
	equal(t, "the nodes that differ from the first", differing(first), `["`+second.base+`"]`)
	n.until("the second node sees that the first differs", func() bool { return differing(second) == `["`+first.base+`"]` })
	command := exec.CommandContext(t.Context(), testenv.Binary(t), "status", "--url", first.base)
	command.Env = append(os.Environ(), "WAYBILL_TOKEN="+operatorToken)
	printed, _ := command.CombinedOutput()
	contains(t, "the status", string(printed), second.base+" has config "+old, "waybill reload --url "+second.base)

	hangUp(second)
	n.until("no node differs", func() bool { return differing(first) == "[]" && differing(second) == "[]" })
	expect(t, second.deliver("orders/create", orderBody(1, "paid")), 200, "")
	n.until("the new route has sent the order", func() bool { return len(n.applied("POST /api/v1/orders")) == 1 })
}
