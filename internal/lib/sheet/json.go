package sheet

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// JSONLine is one line of a JSONL file that is not blank.
type JSONLine struct {
	Number  int    `json:"number"`
	Object  string `json:"object,omitempty"`
	Problem string `json:"problem,omitempty"` // why the line cannot be used; Object is then empty
}

// EachJSON calls visit for each line of a JSONL file that is not blank. A line that is not a JSON object
// is passed with its Problem set.
func EachJSON(file io.Reader, encoding string, visit func(JSONLine) error) error {
	text, err := decode(file, encoding)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRow)
	number, found := 0, false
	for lines.Scan() {
		number++
		line, object := JSONLine{Number: number}, bytes.TrimSpace(lines.Bytes())
		switch {
		case len(object) == 0:
			continue
		case !found && (object[0] == '[' || string(object) == "{"):
			return Errorf("it must have one whole JSON object on each line; `jq -c '.[]'` converts an array, and `jq -c .` indented objects")
		case !utf8.Valid(object):
			line.Problem = notUnicodeMessage("line", number)
		case object[0] != '{':
			line.Problem = fmt.Sprintf("line %d is not a JSON object", number)
		case !json.Valid(object):
			line.Problem = fmt.Sprintf("line %d is not a JSON object: %v", number, json.Unmarshal(object, new(json.RawMessage)))
		default:
			line.Object = string(object)
		}
		found = true
		if err := visit(line); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return Errorf("line %d is over the limit of %d MiB", number+1, maxRow>>20)
	case lines.Err() == nil && !found:
		return Errorf("it is empty")
	case lines.Err() != nil:
		return fmt.Errorf("read line %d of the file: %w", number+1, lines.Err())
	}
	return nil
}

func notUnicodeMessage(unit string, number int) string {
	return fmt.Sprintf("%s %d has bytes that are not Unicode; save the file as UTF-8, or name its encoding, as in --encoding windows-1252", unit, number)
}
