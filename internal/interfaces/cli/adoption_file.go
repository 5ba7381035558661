package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/rest"
)

var (
	shopifyID = regexp.MustCompile(`^(gid://shopify/\w+/)?\d+$`)
	// orderName matches any name that a shop's prefix and suffix can make, such as #1001, EU 1001 or 1001-A.
	// It takes 2 MB once compiled, which a server would otherwise keep without ever using it.
	orderName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^\d\pC]{0,32}\d\PC{0,32}$`) })
	// usualName is the form that no heading has.
	usualName = regexp.MustCompile(`^#\S*\d\S*$`)
	// damagedID is a long number that a spreadsheet has rounded.
	damagedID = regexp.MustCompile(`(?i)^\d([.,]\d+)?e\+\d+$`)
	// wholeFloat stops at the length that a float holds exactly.
	wholeFloat = regexp.MustCompile(`^(\d{1,15})\.0$`)

	// Headings, as sheet.Name gives them, most telling first.
	idHeadings = []*regexp.Regexp{
		regexp.MustCompile(`^shopify`), regexp.MustCompile(`^(id|resource|(order|product|customer|refund)id)$`),
		regexp.MustCompile(`^order(name|number|no|nr)?$`), regexp.MustCompile(`^name$`),
	}
	destinationHeadings = []*regexp.Regexp{regexp.MustCompile(`^(destination|remote|erp|their|target)`)}
	referenceHeadings   = []*regexp.Regexp{regexp.MustCompile(`^(ref|external|source|orderid)`)}
)

// adoptionColumns is the headings that the user named, if any.
type adoptionColumns struct {
	id, destination string
	// hasTextIDs means that the ids are a REST target's, and may be any text. The first row is then the headings.
	hasTextIDs bool
}

// readAdoptions reads the whole file before anything is sent, so a bad one changes nothing.
func readAdoptions(text []byte, named adoptionColumns) ([]api.Adoption, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8 text; save it as CSV UTF-8")
	}
	read := sheet.Read
	if trimmed := bytes.TrimSpace(text); bytes.HasPrefix(trimmed, []byte("{")) || bytes.HasPrefix(trimmed, []byte("[")) {
		read = readJSONRows
	}
	rows, err := read(text)
	if err != nil {
		return nil, err
	}
	headings, data := named.split(rows)
	if named.hasTextIDs && len(rows) > 0 {
		headings, data = rows[0], rows[1:]
		if column(headings, named.id, idHeadings, -1) < 0 {
			return nil, errors.New(`with --text-ids, its first row must be headings; call one "id", or name it with --id-column`)
		}
	}
	if len(data) == 0 {
		return nil, errors.New("it has no Shopify ids or order names; give ones such as 5501234567890 or #1001. For a route from a REST target, add --text-ids")
	}
	id, destination, err := named.find(headings, data[0])
	if err != nil {
		return nil, err
	}
	return named.collect(data, id, destination, max(len(headings.Cells), id+1, destination+1))
}

// split separates a file's headings from its data, and skips any title above them. The headings are the first row that
// names the column of ids, or else the row above the first id.
func (named adoptionColumns) split(rows []sheet.Row) (headings sheet.Row, data []sheet.Row) {
	hasID := func(r sheet.Row) bool {
		return slices.ContainsFunc(r.Cells, func(cell string) bool {
			return shopifyID.MatchString(cleanID(cell)) || damagedID.MatchString(cell) || usualName.MatchString(cleanID(cell))
		})
	}
	for i, row := range rows {
		isWide := i+1 == len(rows) || len(row.Cells) >= len(rows[i+1].Cells) // a title may start with "Shopify" too
		if column(row, named.id, idHeadings, -1) >= 0 && !hasID(row) && isWide && (len(row.Cells) > 1 || i+1 == len(rows) || hasID(rows[i+1]) || orderName().MatchString(rows[i+1].Cell(0))) {
			return row, rows[i+1:]
		}
	}
	switch first := slices.IndexFunc(rows, hasID); first {
	case -1:
		return headings, nil
	case 0:
		return headings, rows
	default:
		return rows[first-1], rows[first:]
	}
}

func (named adoptionColumns) collect(rows []sheet.Row, id, destination, width int) (records []api.Adoption, err error) {
	seen := map[string]string{}
	for _, row := range rows {
		record := api.Adoption{ID: cleanID(row.Cell(id)), DestinationID: cleanID(row.Cell(destination))}
		switch earlier, repeated := seen[record.ID]; {
		case damagedID.MatchString(record.ID) || damagedID.MatchString(record.DestinationID):
			return nil, fmt.Errorf("line %d: a spreadsheet has rounded an id into a form like 5.5E+12; export it again with the ids as text", row.Line)
		case !named.hasTextIDs && !shopifyID.MatchString(record.ID) && !orderName().MatchString(record.ID):
			return nil, fmt.Errorf("line %d: %q is not a Shopify id or an order's name; give the number in the record's admin URL, or a name such as #1001", row.Line, record.ID)
		case strings.ContainsFunc(record.DestinationID, unicode.IsControl):
			return nil, fmt.Errorf("line %d: the destination's id %q has a line break or a control character in it; remove that", row.Line, record.DestinationID)
		case len(row.Cells) > width:
			return nil, fmt.Errorf("line %d has %d cells, and %d are expected; add headings, or put a value with a separator in quotes", row.Line, len(row.Cells), width)
		case repeated && earlier != record.DestinationID:
			return nil, fmt.Errorf("line %d: %s is given twice, as %q and %q; keep one", row.Line, record.ID, earlier, record.DestinationID)
		case !repeated:
			seen[record.ID], records = record.DestinationID, append(records, record)
		}
	}
	return records, nil
}

// cleanID drops the apostrophe that protects digits from a spreadsheet, and the
// ".0" of a tool that took them for a float.
func cleanID(cell string) string {
	return wholeFloat.ReplaceAllString(strings.TrimPrefix(cell, "'"), "$1")
}

// find returns the indexes of the column of Shopify's ids and of the destination's ids. The second is -1 if the file
// has no such column.
func (named adoptionColumns) find(headings, first sheet.Row) (id, destination int, err error) {
	id = column(headings, named.id, idHeadings, -1)
	destination = column(headings, named.destination, destinationHeadings, id)
	filled := len(slices.DeleteFunc(slices.Clone(headings.Cells), func(cell string) bool { return cell == "" }))

	switch {
	case id < 0 && named == (adoptionColumns{}) && (filled == 0 || filled < len(first.Cells) && len(first.Cells) <= 2):
		return 0, 1, nil // no headings, or only a title
	// In the destination's own export, "id" is its own, and Shopify's is the reference.
	case id < 0, named.id == "" && sheet.Name(headings.Cell(id)) == "id" && column(headings, "", referenceHeadings, id) >= 0:
		return 0, 0, fmt.Errorf("cannot tell which of the headings %q holds Shopify's ids; name it with --id-column", headings.Cells)
	case destination >= 0 || filled == 1 && named.destination == "":
		return id, destination, nil
	case filled == 2 && named.destination == "":
		return id, slices.IndexFunc(headings.Cells, func(cell string) bool { return cell != "" && cell != headings.Cells[id] }), nil
	}
	return 0, 0, fmt.Errorf("cannot tell which of the headings %q holds the destination's ids; name it with --destination-column", headings.Cells)
}

// column returns the index of the wanted heading, or else of the first usual heading, or -1.
func column(headings sheet.Row, wanted string, usual []*regexp.Regexp, taken int) int {
	if wanted != "" {
		usual = []*regexp.Regexp{regexp.MustCompile("^" + regexp.QuoteMeta(sheet.Name(wanted)) + "$")}
	}
	for _, pattern := range usual {
		for i, heading := range headings.Cells {
			if i != taken && pattern.MatchString(sheet.Name(heading)) {
				return i
			}
		}
	}
	return -1
}

// readJSONRows lays out a list of objects, or one object a line, as a table under their members' names.
func readJSONRows(text []byte) ([]sheet.Row, error) {
	rows := []sheet.Row{{}}
	add := func(object gjson.Result, line int) {
		row := sheet.Row{Line: line, Cells: make([]string, len(rows[0].Cells))}
		for name, value := range object.ForEach {
			i := slices.Index(rows[0].Cells, name.Str)
			if i < 0 {
				i, rows[0].Cells, row.Cells = len(row.Cells), append(rows[0].Cells, name.Str), append(row.Cells, "")
			}
			if value.Type == gjson.Number || value.Type == gjson.String {
				row.Cells[i] = cmp.Or(value.Str, strings.Trim(value.Raw, `"`))
			}
		}
		rows = append(rows, row)
	}
	if err := rest.CheckNesting(text); err != nil {
		return nil, err
	}
	if gjson.ValidBytes(text) {
		whole := gjson.ParseBytes(text)
		for i, object := range whole.Array() {
			add(object, i+1)
		}
		return rows, nil
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line != "" && rest.CheckJSON([]byte(line)) != nil {
			return nil, fmt.Errorf("line %d is not valid JSON", i+1)
		} else if line != "" {
			add(gjson.Parse(line), i+1)
		}
	}
	return rows, nil
}
