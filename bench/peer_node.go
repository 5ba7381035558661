package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/waybill/waybill/internal/testenv"
)

var nodeDir = filepath.Join(testenv.Root(), "bench", "node")

var installNodePeers = sync.OnceValue(func() error {
	return runTool(exec.CommandContext(context.Background(), "npm", "ci", "--prefix", nodeDir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"))
})

func startNodePeer(ctx context.Context, t tool, shopURL string) (*process, error) {
	if err := installNodePeers(); err != nil {
		return nil, err
	}
	return start(exec.CommandContext(ctx, "node", filepath.Join(nodeDir, "peer.js"), strings.Trim(string(t), "`"), shopURL, shopSecret))
}
