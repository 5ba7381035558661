package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAdoptionFileAsPeopleSaveIt(t *testing.T) {
	const want = "[{5501234567890123456 007} {2 SO 2}]"
	for name, text := range map[string]string{
		"clean":             "shopify_id,destination_id\n5501234567890123456,007\n2,SO 2\n",
		"no headings":       "5501234567890123456,007\n2,SO 2",
		"only a title":      "Export\n5501234567890123456,007\n2,SO 2",
		"semicolons":        "Shopify ID; ERP ID\r\n5501234567890123456; 007\r\n2; SO 2\r\n",
		"tabs, old Mac":     "ID\tNumber\r5501234567890123456\t007\r2\tSO 2\r",
		"Excel's hint":      "sep=;\nid;erp\n5501234567890123456;007\n2;SO 2",
		"title, empty rows": "Orders, as of today,,\nYear,2026,\n,,\nshopify_id,erp_id,\n\n5501234567890123456,007,\n,,\n2,SO 2,\n",
		"columns swapped":   "id,shopify_order_id\n007,5501234567890123456\nSO 2,2",
		"more columns":      "name,Shopify id,total,ERP id\n#1,'5501234567890123456,\"1,00\",'007\n#2,2,2,SO 2",
		"floats, padding":   "id,erp\n5501234567890123456,007\x00\n2.0,SO 2",
		"a row twice":       "id,erp\n5501234567890123456,007\n2,SO 2\n2,SO 2",
		"JSONL":             `{"id":5501234567890123456,"destination_id":"007"}` + "\n\n" + `{"destination_id":"SO 2","id":"2"}`,
		"JSON":              `[{"id":5501234567890123456,"erp":"007"}, {"id":2,"erp":"SO 2"}]`,
	} {
		if got, err := readAdoptions([]byte(text), adoptionColumns{}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	named := adoptionColumns{id: "Ref", destination: "id"}
	if got, err := readAdoptions([]byte("id,erp_id\nSH-1,7\nSH-2,8"), adoptionColumns{hasTextIDs: true}); err != nil || fmt.Sprint(got) != "[{SH-1 7} {SH-2 8}]" {
		t.Errorf("ids that are text gave %v, %v", got, err)
	}
	if got, err := readAdoptions([]byte("id,ref,total\n007,5501234567890123456,1\nSO 2,2,1"), named); err != nil || fmt.Sprint(got) != want {
		t.Errorf("named columns: got %v, %v", got, err)
	}
}

func TestAnAdoptionFileOfOrderNames(t *testing.T) {
	for text, want := range map[string]string{
		"#1001,A\n#1002,B": "[{#1001 A} {#1002 B}]",
		"#1001\n1002":      "[{#1001 } {1002 }]",
		"Keyed in\n\nOrder No.;ERP id\n1001;A\nEU 1002;B":     "[{1001 A} {EU 1002 B}]",
		"Name\nEU1001\n1002-A":                                "[{EU1001 } {1002-A }]",
		"Name,Order,ERP id\nAda,#1001,A":                      "[{#1001 A}]",
		`[{"order":"#1001","destination_id":7}]`:              "[{#1001 7}]",
		"Name,Shopify ID,ERP id\n#1001,5501234567890,SO-1042": "[{5501234567890 SO-1042}]",
	} {
		if got, err := readAdoptions([]byte(text), adoptionColumns{}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnAmbiguousAdoptionFileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no Shopify ids",
		"id,erp\n1,A\n5,5E+12,B":         "line 3",
		"id;erp\n5,50123E+12;A":          "line 2: a spreadsheet has rounded",
		"id,erp\nTotal,A\n2,B":           `line 2: "Total" is not a Shopify id`,
		"id,erp\n1,A\n1,B":               "given twice",
		"id,erp\n1,\"A\nB\"":             "line break",
		"1,A,x":                          "add headings",
		"left,right\n1,2":                "--id-column",
		"id,ref\n1,5501234567890":        "--id-column",
		"shopify_id,name,number\n1,#1,A": "--destination-column",
		"id,erp\n1,M\xfcller":            "UTF-8",
		"id,erp\n1,\"A\n2,B":             "quote",
		`{"id":1}` + "\n" + `{"id":2`:    "line 2 is not valid JSON",
	} {
		if got, err := readAdoptions([]byte(text), adoptionColumns{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}
