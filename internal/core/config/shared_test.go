package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const sharedRoute = `
[routes.orders]
from = "*"
topics = ["orders/create", "products/create"]
deliver = "once"
to = "shop"
path = "/x"
`

func TestEachShopGetsOneReconciliationOfEachResource(t *testing.T) {
	file := parse(t, minimal+`webhook_secrets = ["s"]`+sharedRoute+`
		[reconcile.special]
		target = "shop"
		resource = "orders"
		every = "1m"
		[reconcile.orders]
		target = "*"
		every = "1h"`)
	added, err := file.WithAdded(map[string]*Target{
		"north": {Added: true, Kind: Shopify, URL: "https://north.myshopify.com", ClientID: "i", ClientSecret: "s"},
		"erp":   {Added: true, Kind: Mercemur},
	})
	if err != nil {
		t.Fatal(err)
	}
	removed, _ := added.WithAdded(nil)
	const own = "products@shop 15m0s, special 1m0s"
	for config, want := range map[*Config]string{file: own, removed: own, added: "orders@north 1h0m0s, products@north 15m0s, " + own} {
		var got []string
		for _, name := range sortedKeys(config.Reconcile) {
			got = append(got, fmt.Sprint(name, " ", config.Reconcile[name].Every))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMistakesInSharedRoutesAreNamed(t *testing.T) {
	const signed = minimal + `webhook_secrets = ["s"]`
	for text, want := range map[string]string{
		minimal + sharedRoute: "targets.shop: add webhook_secrets",
		signed + strings.Replace(sharedRoute, `"*"`, `"[a-z]*"`, 1):   "routes.orders.from",
		signed + sharedRoute + `compare = { path = "/x", id = "id" }`: "put {$shop} in it",
		minimal + `template = "app"`:                                  `there is no template "app"`,
	} {
		if _, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASharedRoutesGraphQLFilesAreFoundBesideAConfigInAnotherFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	const text = minimal + `webhook_secrets = ["s"]
		[routes.tag]
		from = "*"
		topics = ["orders/create"]
		deliver = "once"
		to = "$shop"
		[[routes.tag.steps]]
		name = "tag"
		find = { query = "find.graphql", found = ".data.order" }
		mutation = "tag.graphql"
		transform = "{id}"`
	path := filepath.Join("etc", DefaultFile)
	if err := os.Mkdir("etc", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	step := config.Routes["tag@shop"].Steps[0]
	if step.Mutation != filepath.Join("etc", "tag.graphql") || step.Find.Query != filepath.Join("etc", "find.graphql") {
		t.Errorf("got %s and %s, want both directly in etc", step.Mutation, step.Find.Query)
	}
}

func TestATemplateCannotNameOneShop(t *testing.T) {
	const template = minimal + "[templates.app]\n"
	for _, line := range []string{`url = "https://Acme.myshopify.com"`, `domain = "acme"`, `hosts = ["acme"]`, `access_token = "a"`, `refresh_token = "r"`} {
		if _, err := Parse([]byte(template + line)); !strings.Contains(fmt.Sprint(err), "move them to its target") {
			t.Errorf("%s: got %v", line, err)
		}
	}
	parse(t, template+`url = "https://erp.example.com"`)
}

func TestAShopAsAPersonMayGiveIt(t *testing.T) {
	const acme = "https://acme.myshopify.com"
	for given, want := range map[string]string{
		"acme": acme, " Acme.myshopify.com/ ": acme, "http://acme.myshopify.com/admin/orders": acme, "admin.shopify.com/store/acme?x=1": acme,
		"http://localhost:8480/": "http://localhost:8480",
		"acme.com":               "", "acme.myshopify.com.example.com": "", "Acme Ltd": "", "": "",
	} {
		if got, err := ShopURL(given); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", given, got, err, want)
		}
	}
}
