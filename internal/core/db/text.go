package db

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// maxIndexed is the most bytes that one text may take in an index. PostgreSQL
	// refuses an entry of over 2,704 bytes, counting all of its columns.
	maxIndexed = 1024
	// keptAtEachEnd is how many bytes of a longer text's start, and of its end, stay readable.
	keptAtEachEnd = 200
)

// isValidText reports whether text is free of NUL and invalid UTF-8, which PostgreSQL refuses.
func isValidText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// validText replaces NUL and invalid UTF-8 with U+FFFD.
func validText(text string) string {
	if isValidText(text) {
		return text
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// Shorten returns the form in which text of any length is stored in an indexed column. Up to 1,024 bytes,
// that is the text itself. A longer one becomes its two ends around a digest of the whole, so that different
// texts stay different. Shortening the result again changes nothing.
//
// A database from an earlier release may hold a long text whole, so look for both forms, as Where does.
func Shorten(text string) string {
	text = validText(text)
	if len(text) <= maxIndexed {
		return text
	}
	start, end := text[:keptAtEachEnd], text[len(text)-keptAtEachEnd:]
	// A cut may fall inside a character, whose remains are dropped.
	return strings.ToValidUTF8(fmt.Sprintf("%s…%x…%s", start, sha256.Sum256([]byte(text)), end), "")
}
