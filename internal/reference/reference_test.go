package main

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/testenv"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	testenv.Long(t)
	for path, want := range must(generate())(t) {
		if !bytes.Equal(must(os.ReadFile(filepath.Join(root, path)))(t), want) {
			t.Errorf("%s is stale; run `go generate ./internal/reference`", path)
		}
	}
}

func TestAKeyWithNoDescriptionIsRefused(t *testing.T) {
	for _, comment := range []string{"", "Required.", "Default: `5`"} {
		err := configKeys{}.add(reflect.TypeFor[config.Config](), func(owner, field string) string {
			if owner == "Retry" && field == "Attempts" {
				return comment
			}
			return "Something."
		})
		if err == nil || !strings.HasPrefix(err.Error(), "Retry.Attempts: the key attempts has no description") {
			t.Errorf("the comment %q gave %v", comment, err)
		}
	}
}

func TestAKeyMustBeInExactlyOneTable(t *testing.T) {
	keys := configKeys{"Rate": {{name: "burst"}}}
	for tables, isRight := range []bool{false, true, false} {
		if err := keys.requireListedOnce(); (err == nil) != isRight {
			t.Errorf("%d tables gave %v", tables, err)
		}
		must(keys.table("Rate"))(t)
	}
}

func TestALimitIsReadFromItsConstant(t *testing.T) {
	limits := constants{"a.body": "16 << 20", "a.key": "255", "a.rows": "1e4", "a.wait": "90 * time.Second", "a.hold": "time.Hour", "a.keep": "7 * 24 * time.Hour"}
	got := []string{
		must(limits.size("a.body"))(t), must(limits.size("a.key"))(t), must(limits.count("a.rows"))(t),
		must(limits.time("a.wait"))(t), must(limits.time("a.hold"))(t), must(limits.time("a.keep"))(t),
	}
	if want := []string{"16 MiB", "255 bytes", "10,000", "90 seconds", "1 hour", "7 days"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := limits.count("core/provider.noSuchLimit"); err == nil {
		t.Error("a constant that does not exist was accepted")
	}
}

// sparse has one of each section whose defaults the loader fills in, with little more than its required keys.
const sparse = `
token = "t"
targets.shop = { kind = "shopify", url = "https://acme.myshopify.com", client_id = "i", client_secret = "s" }
feeds.stock = { folder = "drop" }
books.erp = { shop = "shop" }
reconcile.orders = {}

[targets.erp]
kind = "rest"
url = "https://erp.example.com"
webhook_secrets = ["s"]
webhooks = { scheme = "token", topic = ".type" }
polls.shipments = { path = "/shipments" }

[routes]
plain = { from = "shop", topics = ["orders/paid"], deliver = "once", to = "erp", path = "/a", remember = ".id", correct = { path = "/a/{$id}" } }
flow = { from = "shop", topics = ["orders/create"], deliver = "once", to = "erp", steps = [{ name = "a", path = "/a", find = { path = "/a", found = ".id" } }] }
`

func TestEachDefaultThatTheLoaderFillsInIsTheDescribedOne(t *testing.T) {
	keys := must(readKeys())(t)
	var written config.Config
	if err := toml.Unmarshal([]byte(sparse), &written); err != nil {
		t.Fatal(err)
	}
	compared := 0
	check := func(k *key, filled reflect.Value) {
		if k.byDefault == "" {
			t.Errorf("%s is filled in with %v, and its comment gives no default", k.name, filled)
		}
		if literal := k.literalDefault(); literal != "" {
			described := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Value", Type: filled.Type()}}))
			err := toml.Unmarshal([]byte("value = "+literal), described.Interface())
			if err != nil || !reflect.DeepEqual(described.Elem().Field(0).Interface(), filled.Interface()) {
				t.Errorf("%s is filled in with %v, and its comment says %s (%v)", k.name, filled, literal, err)
			}
			compared++
		}
	}
	eachFilledKey(keys, reflect.ValueOf(written), reflect.ValueOf(must(config.Parse([]byte(sparse)))(t)).Elem(), check)
	if compared < 30 {
		t.Errorf("only %d defaults were compared", compared)
	}
}

// eachFilledKey visits the keys that have a value in the loaded config, and none in the written one.
func eachFilledKey(keys configKeys, written, loaded reflect.Value, visit func(*key, reflect.Value)) {
	switch written.Kind() {
	case reflect.Pointer:
		if !written.IsNil() {
			eachFilledKey(keys, written.Elem(), loaded.Elem(), visit)
		}
	case reflect.Map:
		for name, value := range written.Seq2() {
			eachFilledKey(keys, value, loaded.MapIndex(name), visit)
		}
	case reflect.Slice:
		for i := range written.Len() {
			eachFilledKey(keys, written.Index(i), loaded.Index(i), visit)
		}
	case reflect.Struct:
		owner := written.Type().Name()
		for field, value := range written.Fields() {
			i, filled := keys.indexOf(owner, field.Tag.Get("toml")), loaded.FieldByIndex(field.Index)
			if i >= 0 && keys[field.Type.Name()] == nil && value.IsZero() && !filled.IsZero() {
				visit(keys[owner][i], filled)
			} else if i >= 0 || field.Anonymous {
				eachFilledKey(keys, value, filled, visit)
			}
		}
	}
}
