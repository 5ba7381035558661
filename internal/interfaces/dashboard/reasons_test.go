package dashboard

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAReasonGivesTheMessagesOfAJSONReply(t *testing.T) {
	for reason, want := range map[string]string{
		`HTTP 422: {"error":"unknown SKU \"A\""}`:                                 `HTTP 422: unknown SKU "A"`,
		`HTTP 422: {"errors":{"zip":["is blank","is short"]},"status":422}`:       `HTTP 422: zip: is blank; zip: is short`,
		`HTTP 400: [{"code":"E1","message":"Stra\u00dfe {fehlt}"}]; gave up`:      `HTTP 400: E1; Straße {fehlt}; gave up`,
		`HTTP 400: {"error":{"code":…,"message":{"lang":"en","value":"no … €"}}}`: `HTTP 400: no … €`,
		`HTTP 400: {"message":"cut in gr\u00`:                                     `HTTP 400: cut in gr…`,
		`HTTP 400: {"message":"cut \ud83d\`:                                       `HTTP 400: cut …`,
		`HTTP 400: {"status":400}`:                                                `HTTP 400: {"status":400}`,
		`no reply [twice]`:                                                        `no reply [twice]`,
	} {
		if got := plainReason(reason); got != want {
			t.Errorf("%s became %q, want %q", reason, got, want)
		}
	}
}

func TestAMistakeInAnEditIsShownOnItsLine(t *testing.T) {
	for text, want := range map[string][]string{
		"{\n\"a\": “b”\n}":       {"line 2", "curly", `"a": [“]b”`},
		"{\n\"a\": \"b”\n}":      {"line 2", "curly"},
		"{\n\"a\": 1\n\"b\": 2}": {"line 3", "comma", `["]b": 2}`},
		"{\"a\": 1,\n}":          {"line 2", "Remove the comma"},
		"{\"a\":\u00a01}":        {"non-breaking"},
		"{\n\"a\": 1\n":          {"line 2", "ends too soon"},
		"\r\n":                   {"empty"},
	} {
		m := findMistake([]byte(`{}`), text)
		for _, part := range want {
			if m == nil || !strings.Contains(m.Message+m.Before+"["+m.At+"]"+m.After, part) {
				t.Errorf("the mistake in %q is %+v, which lacks %q", text, m, part)
			}
		}
	}
	if m := findMistake([]byte("a=1"), "a=2"); m != nil {
		t.Errorf("a body that never was JSON has the mistake %+v", m)
	}
}

func FuzzWhatPeopleAndTargetsWrite(f *testing.F) {
	for _, seed := range []string{`x: {"a":["\u00e9",1]} y`, "{\n“a”", "order # EU 2001?", "a@b.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shown := append(spellingsOf(text), plainReason(text))
		if m := findMistake([]byte(`{}`), text); m != nil {
			shown = append(shown, m.Before, m.At, m.After)
		}
		if utf8.ValidString(text) && !utf8.ValidString(strings.Join(shown, " ")) {
			t.Errorf("%q was cut inside a character: %q", text, shown)
		}
	})
}
