package users

import (
	"errors"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/testenv"
)

func TestARoleIncludesThoseBeforeIt(t *testing.T) {
	for _, c := range []struct {
		has, needs Role
		want       bool
	}{
		{Viewer, Viewer, true}, {Viewer, Syncer, false}, {Syncer, Viewer, true}, {Syncer, Operator, false}, {Operator, Syncer, true},
		{"", Viewer, false}, {"", "", false}, {Operator, "", false}, {"admin", Viewer, false},
	} {
		if got := c.has.Includes(c.needs); got != c.want {
			t.Errorf("%q includes %q: got %v", c.has, c.needs, got)
		}
	}
}

func TestTheWaysToTypeANameShareAKey(t *testing.T) {
	for typed, want := range map[string]string{
		" Night \t Desk\n":       "night desk",
		"Support+EU@Example.com": "support+eu@example.com",
		"L’Équipe":               "l'équipe",
		"L'E\u0301quipe":         "l'équipe",
		"経理部":                    "経理部",
		strings.Repeat("é", 60):  strings.Repeat("é", 60),

		"": "", "..": "", "a/b": "", "a\x00": "", "a\xff": "", "a\u202e": "", "Operator": "",
		"caller:warehouse": "", "finance (dashboard)": "", "operator, as finance": "", strings.Repeat("a", 61): "",
	} {
		if got := keyOf(typed); got != want {
			t.Errorf("%q has the key %q, want %q", typed, got, want)
		}
	}
}

func TestWhichPasswordsMayBeChosen(t *testing.T) {
	for password, want := range map[string]bool{
		NewPassword(): true, "twelve chars": true, strings.Repeat("a", 72): true,
		"eleven char": false, "éééééé": false, strings.Repeat("a", 73): false, "Support@example.com": false,
	} {
		if err := checkNewPassword("support@example.com", password); (err == nil) != want {
			t.Errorf("%q: got %v", password, err)
		}
	}
}

func TestAPasswordThatIsReplacedDuringItsCheckOpensNothing(t *testing.T) {
	testenv.Long(t)
	ctx := t.Context()
	must := func(_ *User, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	database, err := db.Open(ctx, testenv.SQLite(t))
	must(nil, err)
	defer database.Close()
	store := NewStore(database)
	must(store.Add(ctx, "support", Viewer, "the old password"))
	checked, err := store.CheckPassword(ctx, "support", "the old password")
	must(checked, err)
	must(store.SetPassword(ctx, "support", "the new password"))

	if err := store.StartSession(ctx, []byte("session"), checked); !errors.Is(err, usererr.ErrConflict) {
		t.Errorf("starting a session: got %v, want a conflict", err)
	}
	if err := store.ChangePassword(ctx, checked, "a third password", []byte("session")); !errors.Is(err, usererr.ErrConflict) {
		t.Errorf("changing the password: got %v, want a conflict", err)
	}
}
