package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
)

func (c client) refusedRows(of rowsRun) string {
	c.t.Helper()
	reply := c.get("/api/v1/runs/" + of.ID + "/refused.csv")
	equal(c.t, "the status of the refused rows", reply.status, http.StatusOK)
	return reply.body
}

func TestEveryBadCellIsListedByItsRowInTheSpreadsheet(t *testing.T) {
	const file = `Handle,Title,Description,Status,Option1 Name,Option1 Value,Price,Barcode,product.metafields.custom.count
mug,Mug,"One
Two
Three",,,,8,,

tee,Tee,,gone,Size,S,free,,many
tee,,,,,M,#N/A,3.6E+11,
`
	run(t, setup{}, func(r *rig) {
		r.owner().do(`metafieldDefinitionCreate(definition: {name: "Count", namespace: "custom", key: "count", type: "number_integer", ownerType: PRODUCT}) { createdDefinition { id } }`)
		result := r.syncProducts(file).gives("created refused")
		equal(r, "the file and the rows", result.FileName+" "+result.rows[0].Lines+" "+result.rows[1].Lines, "file.csv 2 4-5")
		result.says(2, "row 4, Status", "row 4, Price", "row 5, Price: #N/A", "row 5, Barcode", "custom.count")
		equal(r, "reasons", strings.Count(result.rows[1].Reason, "\n")+1, 5)

		r.syncProducts(`{"handle":"cap","status":"gone","giftCard":"maybe"}`).says(1, "line 1, status", "line 1, giftCard")
		r.syncStock("sku,location,available\n3.6E+11,Nowhere,some\n").says(1, "available", "lost digits", "Nowhere")
	})
}

func TestRefusedProductsCanBeMendedAndSentAgain(t *testing.T) {
	const file = `Prices for spring

Item;Title;Option1 Name;Option1 Value;Net;Description;Remark
mug;Mug;;;8,50;;
tee;=Tee;Size;S;10;"- soft
- light";@Ann
cap;Cap;;;5;;
tee;;;M;elf;;
`
	const mapped = `"map":{"Item":"Handle","Net":"Price"}`
	run(t, setup{}, func(r *rig) {
		refused := r.refusedRows(r.syncProducts(file, mapped).counted(api.Counts{Created: 2, Refused: 1}))
		contains(r, "the refused rows", refused, "\ufeff"+`Item;Title;Option1 Name;Option1 Value;Net;Description;Remark;Reason refused
tee;'=Tee;Size;S;10;"'- soft
- light";'@Ann;another row of tee has a fault
tee;;;M;elf;;;"Net: ""elf"" is not a number`)
		equal(r, "those of the same rows, sent again unmended", r.refusedRows(r.syncProducts(refused, mapped).counted(api.Counts{Refused: 1})), refused)

		mended := r.syncProducts(strings.Replace(refused, ";elf;", ";11,50;", 1), mapped).counted(api.Counts{Created: 1})
		equal(r, "the notes", mended.notes(), "these columns are not applied: Remark")
		equal(r, "the product", r.product("tee").Get("[title,descriptionHtml]").Raw+r.prices("tee"), `["=Tee","- soft\n- light"]10.00 11.50`)

		lines := r.syncProducts(`{"handle":"hat"}`)
		contains(r, "those of JSONL", r.get("/api/v1/runs/"+lines.ID+"/refused.csv").get("detail").Str, "--report")
	})
}

func TestRefusedStockRowsCanBeMendedAndSentAgain(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(3, 20)
		refused := r.refusedRows(r.syncStock("sku,available,bin\nS1,5,a\nX2,-3,b\nS3,1").gives("updated refused refused"))
		contains(r, "the refused rows", refused, "sku,available,bin,Reason refused\nX2,'-3,b,", "\nS3,1,,\"this row has 2 cells")

		// The row that was cut off stays refused until someone has looked at it.
		mended := strings.Replace(refused, "X2,", "S2,", 1)
		contains(r, "the notes", r.syncStock(mended).gives("updated refused").notes(), "These columns are not applied: bin.")
		r.syncStock(strings.NewReplacer("S3,1,", "S3,12,", ",clear this cell once the row is mended", "").Replace(mended)).gives("unchanged updated")
		r.expectAvailable("5 -3 12")
	})
}
