package sheet

import (
	"maps"
	"slices"
	"strings"
)

// Column is a column that a kind of file may have, with the headings by which it is recognised.
type Column struct {
	Name    string   // its usual heading
	Also    []string // other headings for it
	Numeric bool
}

func (c Column) matchesHeading(heading string) bool {
	name := Name(heading)
	return name == Name(c.Name) || slices.ContainsFunc(c.Also, func(other string) bool { return name == Name(other) })
}

// maxHeading is the longest cell, in bytes, that could be a known heading. Comparing a huge one with each would take seconds.
const maxHeading = 4096

// Vocabulary is the columns of one kind of file.
type Vocabulary struct {
	Columns []Column
	// Keys names the columns that identify a row. A file must have at least one of them.
	Keys []string
	// Map translates the user's own headings to known ones. A heading that maps to "" is ignored.
	Map map[string]string
	// MayBeEmpty accepts a file that has headings and no rows.
	MayBeEmpty bool
	// Open reports whether Map may translate to a heading that is not in Columns. If Open is nil, Map may not.
	Open func(heading string) bool
}

func (v Vocabulary) column(heading string) string {
	if len(heading) > maxHeading {
		return ""
	}
	if i := slices.IndexFunc(v.Columns, func(c Column) bool { return c.matchesHeading(heading) }); i >= 0 {
		return v.Columns[i].Name
	}
	return ""
}

// meaning returns the heading that Map gives for one of the file's headings, and true. If Map has no
// entry, it returns the heading unchanged, and false.
func (v Vocabulary) meaning(heading string) (string, bool) {
	for from, to := range v.Map {
		if strings.EqualFold(from, heading) || Name(from) == Name(heading) && Name(from) != "" {
			return to, true
		}
	}
	return heading, false
}

// check refuses a Map that translates to an unknown heading.
func (v Vocabulary) check() error {
	for from, to := range v.Map {
		if to != "" && v.column(to) == "" && (v.Open == nil || !v.Open(to)) {
			var names []string
			for _, c := range v.Columns {
				names = append(names, c.Name)
			}
			return Errorf("--map %s=%s: write the file's heading, =, and one of: %s", from, to, strings.Join(names, ", "))
		}
	}
	return nil
}

// findHeadings returns the row that has a key column and names the most columns, and how many that is.
func (v Vocabulary) findHeadings(rows []Row) (headings Row, best int) {
	for _, row := range rows {
		known := map[string]bool{}
		for _, cell := range row.Cells {
			heading, _ := v.meaning(cell)
			known[v.column(heading)] = true
		}
		delete(known, "")
		hasKey := slices.ContainsFunc(v.Keys, func(key string) bool { return known[key] })
		if hasKey && len(row.Cells) > 1 && len(known) > best {
			headings, best = row, len(known)
		}
	}
	return headings, best
}

func (v Vocabulary) noHeadingsError() error {
	return Errorf("none of its first %d rows has the heading %s; name the file's own headings with --map, as in --map 'Item no=%s', or its encoding with --encoding",
		sampleRows, strings.Join(v.Keys, " or "), v.Keys[0])
}

// locateColumns returns the index of each known column, by name. A heading that the user mapped wins over
// one that matches by its spelling.
func (v Vocabulary) locateColumns(headings []string) (map[string]int, error) {
	for _, from := range slices.Sorted(maps.Keys(v.Map)) {
		if !slices.ContainsFunc(headings, func(heading string) bool { return strings.EqualFold(from, heading) || Name(from) == Name(heading) }) {
			return nil, Errorf("it has no heading %q; it has %q", from, headings)
		}
	}
	columns, mapped := map[string]int{}, map[string]bool{}
	for index, heading := range headings {
		meant, isMapped := v.meaning(heading)
		column := v.column(meant)
		other, taken := columns[column]
		switch {
		case column == "" || taken && mapped[column] && !isMapped:
		case taken && mapped[column] == isMapped:
			return nil, Errorf("columns %d (%s) and %d (%s) both give the %s; remove one, or choose with --map", other+1, headings[other], index+1, heading, column)
		default:
			columns[column], mapped[column] = index, isMapped
		}
	}
	return columns, nil
}

// Find returns the name of the column that one of the file's headings stands for, or "".
func (v Vocabulary) Find(heading string) string { return v.column(v.Meaning(heading)) }

// Meaning returns the heading that Map gives for one of the file's headings, or the heading itself if Map
// has no entry.
func (v Vocabulary) Meaning(heading string) string {
	meant, _ := v.meaning(heading)
	return meant
}
