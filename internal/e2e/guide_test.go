package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/testenv"
)

// shownPattern matches the output that a page shows, on one line with single spaces. An ellipsis stands for any text.
func shownPattern(shown string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(shown), " ")), "…", ".*")
}

func TestBinaryBuildsAFlowAsTheGuideSays(t *testing.T) {
	followGuide(t, "guides/orders-into-an-erp.md", 8)
}

func TestBinaryFulfilsShipmentsAsTheGuideSays(t *testing.T) {
	followGuide(t, "guides/shipments.md", 10)
}

func TestBinaryChangesAMappingAsTheGuideSays(t *testing.T) {
	followGuide(t, "guides/changing-a-mapping.md", 8)
}

// followGuide adds a guide's TOML to the config, and runs its commands as written, but for their ports. TOML that starts with
// no table replaces the config's last line. Each text block must be in the output of the commands just above it.
func followGuide(t *testing.T, page string, textBlocks int) {
	t.Helper()
	t.Parallel()
	testenv.Long(t)
	needShell(t)
	simulator, waybill := freeAddress(t), freeAddress(t)
	ports := strings.NewReplacer("127.0.0.1:8480", simulator, "127.0.0.1:8470", waybill)
	blocks := blocksOf(t, page)

	// A person takes longer to type than a flow to run, so the script waits for that.
	script := `patiently() { for _ in $(seq 300); do "$@" && return; sleep 0.1; done; }
		shows() { eval "$1" 2>&1 | tee "$2" | tr -s ' \n' ' ' | grep -Eqf "$2.pattern"; }
		`
	dir, shown := t.TempDir(), map[string]string{}
	for i, b := range blocks {
		text, output := ports.Replace(b.text), fmt.Sprint("output-", i)
		if i+1 < len(blocks) && blocks[i+1].language == "text" {
			shown[output] = shownPattern(blocks[i+1].text)
			writeFile(t, filepath.Join(dir, output+".pattern"), shown[output])
		}
		switch {
		case b.language == "text", b.language == "json":
		case b.language == "toml":
			if !strings.HasPrefix(text, "[") {
				script += "sed '$d' waybill.toml > shorter.toml; mv shorter.toml waybill.toml\n"
			}
			script += "cat >> waybill.toml <<'END'\n" + text + "END\n"
		case strings.HasSuffix(text, "&\n"):
			script += text
		case strings.HasPrefix(text, "waybill events ") || strings.HasPrefix(text, "waybill writes list") || text == "shipped\n":
			script += fmt.Sprintf("patiently shows '%s' %s\n", text, output)
		default:
			script += "{\n" + text + "} > " + output + "\n"
		}
	}
	runShell(t, dir, script)

	equal(t, "text blocks", len(shown), textBlocks)
	for output, pattern := range shown {
		got := readFile(t, filepath.Join(dir, output))
		if !regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(got), " ")) {
			t.Errorf("the guide shows %s\nand the output is\n%s", pattern, got)
		}
	}
}
