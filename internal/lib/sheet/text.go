package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	separators = ",;\t|"
	maxRow     = 16 << 20
	// maxSeparators is how many separators one row may have, including those inside quoted cells.
	maxSeparators = 500_000
	// cellOverhead is the memory that a cell takes beside its text.
	cellOverhead = 16
)

var (
	// separatorHint is the first line by which Excel names the separator.
	separatorHint = regexp.MustCompile(`^"?(?i:sep)=([,;\t|])"?\n`)
	jsonStart     = regexp.MustCompile(`^\s*\[?\s*\{`)
)

// Source is a file that can be read more than once, with the options that the user gave for it.
type Source struct {
	Open     func() io.Reader
	Encoding string // empty for Unicode
	Sheet    string // the sheet of a workbook to read; empty to use the only sheet that has the headings
}

// decode returns a file as UTF-8 with LF for line ends. Bytes that are not valid stay as they are.
func decode(file io.Reader, encoding string) (*bufio.Reader, error) {
	var decoder transform.Transformer = transform.Nop
	if encoding != "" {
		named, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, Errorf("there is no encoding %q; give one such as windows-1252, utf-16le or shift_jis", encoding)
		}
		decoder = named.NewDecoder()
	}
	return bufio.NewReader(&newlineNormalizer{Reader: transform.NewReader(file, unicode.BOMOverride(decoder))}), nil
}

// newlineNormalizer turns CRLF and CR into LF. encoding/csv does not split on a bare CR.
type newlineNormalizer struct {
	io.Reader
	afterCR bool
}

func (r *newlineNormalizer) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	kept := into[:0]
	for _, b := range into[:n] {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !r.afterCR {
			kept = append(kept, b)
		}
		r.afterCR = b == '\r'
	}
	return len(kept), err
}

// textRows yields the rows of delimited text. A quoting fault is yielded as an error, and the rows after
// it follow. Any other error ends the sequence.
func (s Source) textRows(separator rune, lazyQuotes bool) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		text, err := decode(s.Open(), s.Encoding)
		if err != nil {
			yield(Row{}, err)
			return
		}
		hidden := 0 // how many of the lines so far a spreadsheet does not count as rows
		start, _ := text.Peek(len(`"sep=;"_`))
		if hint := separatorHint.FindSubmatch(start); hint != nil {
			separator, hidden = rune(hint[1][0]), 1
			_, _ = text.Discard(len(hint[0]) - 1)
		}
		limited := &rowLimiter{LimitedReader: io.LimitedReader{R: text}, separator: []byte(string(separator))}
		reader := csv.NewReader(limited)
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, lazyQuotes, separator != '\t'
		for line := 0; ; {
			limited.startRow()
			cells, err := reader.Read()
			fault, isFault := errors.AsType[*csv.ParseError](err)
			switch {
			case limited.N == 0:
				yield(Row{}, Errorf("the row after line %d is over the limit of %d MiB; look for a quote that is never closed", line, maxRow>>20))
				return
			case limited.separators > maxSeparators:
				yield(Row{}, Errorf("the row after line %d has over %d of the separator %q; look for a quote that is never closed", line, maxSeparators, separator))
				return
			case isFault:
				err = Errorf("line %d: %w; put a cell that holds a quote in quotes, and double the quote", fault.StartLine, fault.Err)
			case errors.Is(err, io.EOF):
				return
			case err == nil:
				line, _ = reader.FieldPos(0)
			default:
				err = fmt.Errorf("read the file after line %d: %w", line, err)
			}
			breaks := lineBreaks(cells)
			row := newRow(line, line-hidden, cells)
			hidden += breaks
			if err == nil && len(row.Cells) == 0 {
				continue
			}
			if !yield(row, err) || err != nil && !isFault {
				return
			}
		}
	}
}

func lineBreaks(cells []string) (n int) {
	for _, cell := range cells {
		n += strings.Count(cell, "\n")
	}
	return n
}

// sample returns the first rows of delimited text, split by the given separator.
func (s Source) sample(separator rune) ([]Row, error) { return firstRows(s.textRows(separator, true)) }

// firstRows returns the rows among which the headings are looked for: sampleRows of them, or fewer if they are huge.
func firstRows(all iter.Seq2[Row, error]) (rows []Row, err error) {
	size := 0
	for row, err := range all {
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
		size += row.width * cellOverhead
		for _, cell := range row.Cells {
			size += len(cell)
		}
		if len(rows) == sampleRows || size > maxRow {
			break
		}
	}
	return rows, nil
}

// rowLimiter ends its input once a row has too many bytes or separators. encoding/csv has no limits
// of its own, and takes about 50 bytes of memory for each cell, even an empty one.
type rowLimiter struct {
	io.LimitedReader
	separator  []byte
	separators int
}

func (r *rowLimiter) startRow() { r.N, r.separators = maxRow, 0 }

func (r *rowLimiter) Read(into []byte) (int, error) {
	if r.separators > maxSeparators {
		return 0, io.EOF
	}
	n, err := r.LimitedReader.Read(into)
	r.separators += bytes.Count(into[:n], r.separator)
	return n, err
}

// checkQuotes refuses a quoted cell that is not closed, since it would swallow the rows after it. It
// allows a quote inside an unquoted cell, as in 12" pan, which can mean only one thing.
func (s Source) checkQuotes(separator rune) error {
	for _, err := range s.textRows(separator, false) {
		if err != nil && !errors.Is(err, csv.ErrBareQuote) {
			return err
		}
	}
	return nil
}

// IsJSON reports whether a file holds JSON rather than a table.
func (s Source) IsJSON() bool {
	text, err := decode(s.Open(), s.Encoding)
	if err != nil {
		return false
	}
	start, _ := text.Peek(512)
	return jsonStart.Match(start)
}
