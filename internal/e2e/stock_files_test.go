package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

const (
	exportStart   = "Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Option3 Name,Option3 Value,SKU,HS Code,COO,"
	currentExport = exportStart + "Location,Bin name,Incoming (not editable),Unavailable (not editable),Committed (not editable),Available (not editable),On hand (current),On hand (new)\n"
)

func exportRow(size int, rest string) string {
	return fmt.Sprintf("té,Tee,Size,%d,,,,,,,,%s\n", size, rest)
}

// runWithTees gives the shop three variants with no SKUs. Each has 20 on hand at Warehouse, and 5 of the first are sold.
func runWithTees(t *testing.T, test func(r *rig)) {
	t.Helper()
	run(t, setup{}, func(r *rig) {
		r.owner().shelve("té", 0, "", "", "")
		r.owner().openLocation("Warehouse")
		for item := 1; item <= 3; item++ {
			r.owner().do(`inventoryActivate(inventoryItemId: %q, locationId: %q, available: 20) { inventoryLevel { id } }`, itemID(item), locationID(2))
		}
		if err := r.sim.Sell(itemID(1), locationID(2), 5); err != nil {
			r.Fatal(err)
		}
		test(r)
	})
}

func TestStockReadsTheExportWithAColumnForEachLocation(t *testing.T) {
	runWithTees(t, func(r *rig) {
		file := exportStart + "Warehouse,Closed shop,Variant Packed Length,Remarks\n" +
			exportRow(1, "7,not stocked,3,2 torn") + exportRow(2, ",4,3,") + exportRow(3, "-2,Not Stocked,3,")
		result := r.syncStock(file).gives("updated unchanged unchanged refused updated unchanged").says(4, `no location "Closed shop"`)
		equal(r, "available", r.owner().levels("available", 2), "7 20 -2")
		contains(r, "notes", result.notes(), "not applied: Title, HS Code, COO, Variant Packed Length, Remarks.")
		contains(r, "refusal", r.startStock(file, `"quantity":"on_hand"`).body, "it counts available")
	})
}

func TestStockReadsTheEarlierExportOfAllStates(t *testing.T) {
	runWithTees(t, func(r *rig) {
		file := exportStart + "Location,Incoming,Unavailable,Committed,Available,On hand\n" + exportRow(1, "Warehouse,0,0,5,15,30") + exportRow(2, "Warehouse,0,0,0,20,20")
		r.syncStock(file).gives("updated unchanged")
		equal(r, "on hand", r.owner().levels("on_hand", 2), "30 20 20")
		equal(r, "available", r.owner().levels("available", 2), "25 20 20")
	})
}

func TestStockReadsTheCurrentExportOfAllStates(t *testing.T) {
	runWithTees(t, func(r *rig) {
		file := currentExport + exportRow(1, "Warehouse,,0,0,5,15,20,0") + exportRow(2, "Warehouse,,0,0,0,20,20,") + exportRow(3, "Warehouse,,0,0,0,22,22,30")
		result := r.syncStock(file).gives("updated unchanged conflict").says(3, "last knew 22", "now has 30", "shop has 20")
		equal(r, "on hand", r.owner().levels("on_hand", 2), "0 20 20")
		equal(r, "a note of a first run", strings.Contains(result.notes(), "First run"), false)
	})
}

func TestStockRefusesABadRowAlone(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(9, 10)
		r.owner().shelve("cap", 10, "TWIN", "TWIN")
		r.owner().openLocation("Depot")
		rows := []struct{ text, result, reason string }{
			{"S1,,0", "updated", ""},
			{"S2,,", "unchanged", "blank"},
			{"TWIN,,3", "refused", `2 variants have the SKU "TWIN", such as cap / 1 and cap / 2`},
			{"NONE,,3", "refused", `no variant with the SKU "NONE"`},
			{"S3,Moon,3", "refused", `no location "Moon"`},
			{"S3,Depot,3", "refused", "--activate"},
			{"S4,Depot,0", "unchanged", "not stocked"},
			{"S3,,many", "refused", `quantity: "many" is not a number`},
			{"S3,,2.5", "refused", "not a whole number"},
			{`S3,,"1,234"`, "refused", "--decimal"},
			{"S3,,1.000", "refused", "--decimal"},
			{"S3,,1,234", "refused", "row 13 has 4 cells"},
			{"3.6E+11,,1", "refused", "lost digits"},
			{"S\xe9,,1", "refused", "--encoding"},
			{",,1", "refused", "neither a SKU nor a handle"},
			{"S5,,4", "refused", "2 times, as in rows 17, 19"},
			{"s6,,6", "updated", ""},
			{"S5,,4", "refused", "2 times"},
			{"S7,,-1", "refused", "no less than 0"},
			{"S8,,1000000001", "refused", "limit"},
			{"'S9,,9.0", "updated", ""},
			{"S3,,12 DOZ", "refused", "not a number"},
			{"S3,,1.2E+04", "refused", "lost digits"},
		}
		file, results := "sku,location,quantity\n", []string{}
		for _, row := range rows {
			file, results = file+row.text+"\n", append(results, row.result)
		}
		result := r.syncStock(file, `"quantity":"on_hand","location":"`+locationID(1)+`"`).gives(strings.Join(results, " "))
		for i, row := range rows {
			result.says(i+1, row.reason)
			equal(r, "line", result.rows[i].Lines, fmt.Sprint(i+2))
		}
		r.expectAvailable("0 10 10 10 10 6 10 10 9 10 10")
		equal(r, "calls", len(r.sent(setStock)), 1)
	})
}

func TestStockRefusesWhatItWouldHaveToGuess(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().openLocation("Depot")
		const located = "sku,location,available\nS1,Depot,1\n"
		for _, c := range []struct{ file, option, says string }{
			{"sku,location,quantity\nS1,Depot,1\n", `"activate":true`, "--quantity on_hand"},
			{"sku,location,available,on hand\nS1,Depot,1,2\n", `"activate":true`, "could each be meant"},
			{"sku,location,quantity,on hand\nS1,Depot,1,2\n", `"quantity":"on_hand"`, "could each be meant"},
			{"sku,available\nS1,1\n", `"activate":true`, "--location"},
			{"sku,Bestand\nS1,1\n", `"quantity":"on_hand"`, "no column of quantities"},
			{"Handle,Title,Variant Price\nmug,Mug,1\n", `"activate":true`, "no column of quantities"},
			{"Artikel,Bestand\nS1,1\n", `"quantity":"on_hand"`, "--map"},
			{"sku,available\n", `"activate":true`, "no rows"},
			{located, timeOption("as_of", time.Now().Add(time.Hour)), "the count is dated"},
			{located, `"source_lag":"soon"`, "such as 10m"},
			{located, `"source_lag":"10m","on_conflict":"delta"`, "give one of them"},
		} {
			reply := r.startStock(c.file, c.option)
			equal(r, "status for "+c.says, reply.status, 400)
			contains(r, "refusal", reply.body, c.says)
		}
		equal(r, "runs", len(r.get("/api/v1/runs").get("items").Array()), 0)
	})
}

func TestStockReadsAFileHoweverItWasSaved(t *testing.T) {
	const clean = "sku,location,quantity\n007,Köln,1200\nB,Köln,0\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	book := excelize.NewFile()
	for i, row := range [][]any{{"Stock count"}, {"SKU", "Location", "Quantity"}, {"007", "Köln", 1200}, {"B", "Köln", 0}} {
		_ = book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row)
	}
	workbook, _ := book.WriteToBuffer()
	run(t, setup{}, func(r *rig) {
		r.owner().shelve("mug", 5, "007", "B")
		r.owner().openLocation("Köln")
		for name, c := range map[string]struct{ file, options string }{
			"clean":             {clean, ""},
			"mark and CRLF":     {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), ""},
			"UTF-16 and tabs":   {utf16, ""},
			"workbook":          {workbook.String(), ""},
			"title and gaps":    {"Count of 1 May\n\n SKU ; LOCATION ;Qty\n;;\n'007;köln;1.200,00\n\nB;KÖLN;0,00\n", ""},
			"decomposed accent": {strings.ReplaceAll(clean, "ö", "o\u0308"), ""},
			"other digits":      {"sku,location,quantity\n007,Köln,1.200E+03\nB,Köln,０\n", ""},
			"named mark":        {"sku;location;quantity\n007;Köln;1.200\nB;Köln;0\n", `,"decimal":"comma"`},
			"named encoding":    {strings.ReplaceAll(clean, "ö", "\xf6"), `,"encoding":"windows-1252"`},
			"own headings":      {"Artikel,Lager,Menge,Stock\n007,Köln,1200,x\nB,Köln,0,x\n", `,"map":{"Artikel":"SKU","Lager":"Location","Menge":"Quantity"}`},
			"warehouse column":  {strings.Replace(clean, "location", "Warehouse", 1), ""},
			"location ids":      {"sku,location_id,quantity\n007,2,1200\nB," + locationID(2) + ",0\n", ""},
			"named location":    {"sku,quantity\n007,1200\nB,0\n", `,"location":"Köln"`},
			"location heading":  {"sku,Name,Köln\n007,Mug,1200\nB,Mug,0\n", ""},
		} {
			var plan []string
			for _, row := range r.syncStock(c.file, `"quantity":"available","activate":true,"dry_run":true`+c.options).rows {
				plan = append(plan, fmt.Sprint(row.Name, row.Changes, row.Reason))
			}
			equal(r, name, strings.Join(plan, ", "), "007 at Köln[available: not stocked → 1200], B at Köln[available: not stocked → 0]")
		}
		equal(r, "writes", len(r.writes("")), 0)
	})
}

func TestStockDoesNotTrustASearchThatLags(t *testing.T) {
	run(t, setup{sim: sim.Options{SearchLag: time.Minute}}, func(r *rig) {
		r.owner().shelve("old", 10, "S1", "S2")
		time.Sleep(time.Hour)
		r.syncStock(counts(11, 12)).gives("updated updated")
		equal(r, "readings of the whole shop", len(r.sent("productVariantsCount")), 0)

		r.owner().shelve("new", 10, "S2", "S3")
		r.syncStock("sku,available\nS2,1\n").gives("refused").says(1, "2 variants")
		r.syncStock("sku,available\nS3,1\n").gives("updated")
		r.expectAvailable("11 12 10 1")
	})
}

func TestStockReadsManyLocationsByBulkQuery(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(2, 10)
		file := "sku,location,available\nS2," + locationID(1) + ",4\n"
		for i := 2; i <= 40; i++ {
			r.owner().openLocation(fmt.Sprint("Shop ", i))
			file += fmt.Sprintf("S1,Shop %d,%[1]d\n", i)
		}
		r.syncStock(file, `"activate":true`).gives("updated" + strings.Repeat(" created", 39))
		r.expectAvailable("10 4")
		equal(r, "the last location", r.owner().levels("available", 40), "40 -")
		r.syncStock(file).gives("unchanged" + strings.Repeat(" unchanged", 39))
		equal(r, "bulk queries", len(r.sent("bulkOperationRunQuery")), 2)
	})
}
