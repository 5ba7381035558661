package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// mistakeContext is how many characters of a line are shown on each side of a mistake.
const mistakeContext = 60

// editMistake is why an edited body cannot be sent.
type editMistake struct {
	Message string
	// Before, At and After are the line that has the mistake, split around the character where reading stopped.
	Before, At, After string
}

// edited undoes what showing a body in a form did to its white space.
func edited(original []byte, text string) []byte {
	if !bytes.Contains(original, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\r\n", "\n") // a browser sends every line break so
	}
	var compact bytes.Buffer
	if json.Valid(original) && json.Compact(&compact, []byte(text)) == nil {
		return compact.Bytes()
	}
	return append([]byte{}, text...)
}

// findMistake returns what is wrong with the edit of a body, or nil. A body that was JSON has to stay JSON.
func findMistake(original []byte, text string) *editMistake {
	text = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), " \t\n")
	if strings.TrimSpace(text) == "" && len(original) > 0 {
		return &editMistake{Message: "The body was empty, so nothing was sent, and it has been put back as it was. To give the write up, go back and cancel it."}
	}
	// The added space puts the error of a text that ends too soon beyond its last character.
	syntax, isMalformed := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text+" "), new(json.RawMessage)))
	if !isMalformed || !json.Valid(original) {
		return nil
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text))
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	before := []rune(text[strings.LastIndex(text[:at], "\n")+1 : at])
	restOfLine, _, _ := strings.Cut(text[at:], "\n")
	after := []rune(restOfLine + " ")
	m := &editMistake{
		Before: string(before[max(len(before)-mistakeContext, 0):]), At: string(after[0]), After: string(after[1:min(len(after), mistakeContext)]),
	}
	m.Message = fmt.Sprintf("Nothing was sent, because the body is not valid JSON. Look at line %d. %s",
		strings.Count(text[:at], "\n")+1, hintFor(text[:at], text[at:], m.Before+m.At))
	return m
}

// hintFor names the likely cause of a mistake, from the text before it, the text from it on, and its line up to it.
func hintFor(before, after, line string) string {
	next, _ := utf8.DecodeRuneInString(after)
	switch {
	case strings.ContainsRune("“”„‘’'", next), (after == "" || next == '\n') && strings.ContainsAny(line, "“”"):
		return `It has a curly or single quote where a straight one (") is needed.`
	case after == "":
		return "The text ends too soon: a closing quote or bracket is missing."
	case next == '\n':
		return "A closing quote is missing, or a word is cut short."
	case next == '\u00a0':
		return "It has a non-breaking space, which comes with pasted text. Type a plain space in its place."
	case strings.ContainsRune("}]", next) && strings.HasSuffix(strings.TrimSpace(before), ","):
		return "Remove the comma that comes before this bracket."
	}
	return "The mistake is at the marked character or just before it, where a comma, a colon or a quote may be missing."
}
