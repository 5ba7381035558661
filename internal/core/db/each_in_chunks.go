package db

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// rowsInChunk is how many rows share a statement on SQLite. The rows that are left over go singly, so a larger chunk would gain little.
const rowsInChunk = 8

// runInChunks runs a query on SQLite for all of its rows.
func (q Query) runInChunks(execute func(text string, args []any) error) error {
	forms := chunkFormsOf(q.text)
	for rows := q.rows; len(rows) > 0; {
		text, count := forms.single, 1
		if forms.chunk != "" && len(rows) >= rowsInChunk {
			text, count = forms.chunk, rowsInChunk
		}
		args := make([]any, 0, count*len(forms.arguments))
		for _, row := range rows[:count] {
			for _, position := range forms.arguments {
				args = append(args, storableValue(row[position]))
			}
		}
		if err := execute(text, args); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

// chunkForms is a statement as SQLite runs it for a set. Each parameter is a plain "?", which the driver binds without looking up a name.
type chunkForms struct {
	single string
	// chunk is the statement for rowsInChunk rows. It is empty for an UPDATE or a DELETE, which have no such form.
	chunk string
	// arguments has an entry for each "?" of one row: the position of its value in that row.
	arguments []int
}

// knownChunkForms caches chunkFormsOf by statement.
var knownChunkForms sync.Map

func chunkFormsOf(text string) *chunkForms {
	if cached, found := knownChunkForms.Load(text); found {
		return cached.(*chunkForms)
	}
	forms := &chunkForms{}
	forms.single = parameter.ReplaceAllStringFunc(strings.TrimSpace(text), func(name string) string {
		number, _ := strconv.Atoi(name[1:]) // The pattern matches only digits after the $.
		forms.arguments = append(forms.arguments, number-1)
		return "?"
	})
	repeat := func(part, separator string) string {
		return strings.Join(slices.Repeat([]string{part}, rowsInChunk), separator)
	}
	if insert := insertStatement.FindStringSubmatch(forms.single); insert != nil {
		forms.chunk = insert[1] + " VALUES " + repeat("("+insert[2]+")", ", ") + insert[3]
	} else if !changeStatement.MatchString(forms.single) {
		forms.chunk = repeat("SELECT * FROM ("+forms.single+")", " UNION ALL ")
	}
	knownChunkForms.Store(text, forms)
	return forms
}
