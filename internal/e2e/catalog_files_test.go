package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill/waybill/internal/core/api"
)

const cafe = "Handle,Title,Variant SKU,Variant Price,Variant Barcode\ncafe,Café,007,1234.50,4006381333931\ntea,Tea,008,2.25,\n"

func TestCatalogReadsAFileHoweverItWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cafe, ",", "\t"))
	latin, _ := charmap.Windows1252.NewEncoder().String(cafe)
	book := excelize.NewFile()
	for i, row := range [][]any{{"Spring list"}, {}, {"URL handle", "Title", "SKU", "Price", "Barcode"}, {"cafe", "Café", "007", 1234.5, 4006381333931}, {"tea", "Tea", "008", 2.25}} {
		_ = book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row)
	}
	workbook, _ := book.WriteToBuffer()

	run(t, setup{}, func(r *rig) {
		r.syncProducts(cafe).counted(api.Counts{Created: 2})
		for name, file := range map[string]string{
			"a byte-order mark and CRLF":    "\ufeff" + strings.ReplaceAll(strings.Replace(cafe, "Handle", `"Handle"`, 1), "\n", "\r\n"),
			"UTF-16 with tabs":              utf16,
			"semicolons and decimal commas": strings.NewReplacer(",", ";", "1234.50", "1.234,50", ".", ",").Replace(cafe),
			"headings in another case":      strings.Replace(cafe, "Handle,Title,Variant SKU", " HANDLE , title,variant_sku", 1),
			"a title and empty rows":        "Spring list\n\n" + strings.ReplaceAll(cafe, "\n", "\n,,,,\n\n"),
			"money as it is shown":          strings.Replace(cafe, "1234.50", `"$1,234.50"`, 1),
			"accents stored apart":          strings.Replace(cafe, "é", "e\u0301", 1),
			"a workbook":                    workbook.String(),
		} {
			equal(r, name, r.syncProducts(file, dryRun).Sync.Counts, api.Counts{Unchanged: 2})
		}
		contains(r, "the reason", r.syncProducts(latin).counted(api.Counts{Unchanged: 1, Refused: 1}).reasons(), "row 2", "--encoding")
		r.changesNothing(2, latin, `"encoding":"windows-1252"`)
	})
}

func TestCatalogWithholdsOnlyTheProductThatIsAmbiguous(t *testing.T) {
	const head = "Title,URL handle,Option1 name,Option1 value,Price,Barcode,Product image URL\nGood,good,Size,S,1,,\nBad,bad,Size,S,1,,\n"
	run(t, setup{}, func(r *rig) {
		for row, cause := range map[string]string{
			`,bad,,M,"1,234",,`:      "row 4, Price: \"1,234\" could be thousands",
			`,bad,,M,1,3.6E+11,`:     "row 4, Barcode: \"3.6E+11\" has lost digits",
			`Bad, very,bad,,M,1,,`:   "row 4 has 8 cells",
			`,bad,,M,1,50,,`:         "row 4 has 8 cells",
			`,bad,,S,2,,`:            "rows 3 and 4 are both the variant S",
			`Worse,bad,,M,1,,`:       `row 4 gives the Title as "Worse"`,
			`,bad,,M,free,,`:         `"free" is not a number`,
			`,bad,,M,19 99,,`:        `"19 99" is not a number`,
			`,bad,,M,99¢,,`:          `"99¢" is not a number`,
			`,bad,,M,-1,,`:           "below zero",
			`,bad,,,2,,`:             "row 4 is one of several variants",
			`,bad,,M,1,,C:\shot.jpg`: "not a web address",
		} {
			contains(r, "the reason for "+row, r.syncProducts(head+row+"\n", dryRun).counted(api.Counts{Created: 1, Refused: 1}).reasons(), "bad (3-4)", cause)
		}
		r.syncProducts(head+`,bad,,M,"1,234",,`+"\n,good,,M,2\u00a0345 678.50 €,,\n", `"decimal":"point"`).counted(api.Counts{Created: 2})
		equal(r, "prices", each(r.product("bad"), "variants", "price"), "1.00 1234.00")
		equal(r, "prices in groups", each(r.product("good"), "variants", "price"), "1.00 2345678.50")
		equal(r, "a product whose rows are apart", each(r.product("good"), "variants", "title"), "S M")
	})
}

func TestCatalogRefusesAFileThatItCannotReadAtAll(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		for cause, request := range map[string][]string{
			"--map":                    {"Name,Cost\nTee,1\n"},
			"no rows":                  {"Handle,Title\n"},
			"one whole JSON object":    {`[{"handle":"tee"}]`},
			`no heading "No"`:          {tees, `"id_column":"No"`},
			"both give the Price":      {"Handle,Price,Variant Price\ntee,1,2\n"},
			"such as 200 or 10%":       {tees, `"max_change":"lots"`},
			"there is no encoding":     {tees, `"encoding":"ansi?"`},
			"written as namespace.key": {tees, `"id_column":"Handle"`, `"id_metafield":"key"`},
		} {
			reply := r.startRun("/sync/products", request[0], request[1:]...)
			equal(r, "the status for "+cause, reply.status, http.StatusBadRequest)
			contains(r, "the reason", reply.get("detail").Str, cause)
		}
		equal(r, "runs", len(listAll[api.Run](r.client, "/api/v1/runs", "")), 0)
		equal(r, "a caller's upload", r.post("/api/v1/files", tees, "Authorization", "Bearer "+warehouseToken).status, http.StatusForbidden)
	})
}

func TestAReportHasNoFormula(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		id := r.syncProducts("SKU,Price\n\"=HYPERLINK(\"\"http://example.com\"\")\",1\n@SUM(A1),2\n").counted(api.Counts{Refused: 2}).ID
		records, err := csv.NewReader(strings.NewReader(r.get("/api/v1/runs/" + id + "/report.csv").body)).ReadAll()
		if err != nil {
			r.Fatal(err)
		}
		equal(r, "the rows", fmt.Sprint(records[1][:3], records[2][:3]), `['=HYPERLINK("http://example.com") 2 refused] ['@SUM(A1) 3 refused]`)
	})
}
