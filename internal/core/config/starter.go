package config

import (
	"bytes"
	"cmp"
	"crypto/rand"
	_ "embed"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"text/template"
)

//go:embed starter.toml.tmpl
var starterTemplate string

var (
	shopHandle = regexp.MustCompile(`^(?:https?://)?(?:admin\.shopify\.com/store/([a-z0-9][a-z0-9-]*)(?:[/?#].*)?|([a-z0-9][a-z0-9-]*)\.myshopify\.com(?:[/?#].*)?|([a-z0-9][a-z0-9-]*))$`)
	// quotable matches text that means the same between single quotes in a shell and in a secrets file.
	quotable = regexp.MustCompile(`^[!-&(-\[\]-~]*$`)
)

// Starter holds the values from which a first config file is generated.
type Starter struct {
	URL, Listen, Database                string
	ClientID, ClientSecret, RefreshToken string
	AccessToken                          string
	// Recipe is the text of a recipe's config, whose other targets and routes the new config takes. It may be nil.
	Recipe []byte
}

// StarterFiles is a first config, and the secrets file that goes with it.
type StarterFiles struct {
	Config, Secrets []byte
	// Unset names the variables that the secrets file leaves empty, for the user to fill in.
	Unset []string
}

// ShopURL returns a shop's base URL from any way that a person may name the shop: its handle, its
// myshopify.com name, a page of its admin, or a simulator's address.
func ShopURL(shop string) (string, error) {
	shop = strings.ToLower(strings.TrimSpace(shop))
	if address, err := url.Parse(shop); err == nil && strings.HasPrefix(address.Scheme, "http") && isLoopback(address.Hostname()) {
		return address.Scheme + "://" + address.Host, nil
	}
	if match := shopHandle.FindStringSubmatch(shop); match != nil {
		return "https://" + cmp.Or(match[1:]...) + shopSuffix, nil
	}
	return "", fmt.Errorf("%q is not a shop; give its myshopify.com name, such as acme.myshopify.com, or a simulator's URL, such as http://127.0.0.1:8480", shop)
}

// Simulated reports whether the shop is on this machine.
func (s Starter) Simulated() bool { return !strings.HasSuffix(s.URL, shopSuffix) }

// APIVersion returns the version that a new config is pinned to.
func (Starter) APIVersion() string { return defaultAPIVersion }

// Files returns a config, and the secrets file that goes with it.
func (s Starter) Files() (files StarterFiles, err error) {
	s.Listen, s.Database = cmp.Or(s.Listen, defaultListen), cmp.Or(s.Database, defaultDatabase)
	env := environment{}
	files.Secrets = []byte("# Waybill reads these when they are not in the environment. Keep this file out of\n# version control, and apart from the database's backups.\n")
	for _, variable := range [][2]string{
		{"WAYBILL_TOKEN", rand.Text()}, {encryptionKeyVariable, rand.Text() + rand.Text()}, {"SHOPIFY_TOKEN", s.AccessToken},
		{"SHOPIFY_CLIENT_ID", s.ClientID}, {"SHOPIFY_CLIENT_SECRET", s.ClientSecret}, {"SHOPIFY_REFRESH_TOKEN", s.RefreshToken},
	} {
		name, value := variable[0], variable[1]
		if !quotable.MatchString(value) {
			return StarterFiles{}, fmt.Errorf("the value for %s has a space, a quote or another character that Shopify's never do; paste it alone", name)
		}
		env[name] = value
		if value != "" {
			files.Secrets = fmt.Appendf(files.Secrets, "%s='%s'\n", name, value)
		}
	}
	// The user's values are checked without the recipe, which cannot be loaded until its variables are set.
	files.Config, err = s.render(nil)
	if err != nil {
		return StarterFiles{}, err
	}
	if _, err := env.parse(files.Config); err != nil {
		return StarterFiles{}, err
	}
	if s.Recipe == nil {
		return files, nil
	}
	return s.withRecipe(files.Secrets, env)
}

// withRecipe returns a config that has the recipe in it, and the secrets with an empty line for each of its variables.
func (s Starter) withRecipe(secrets []byte, env environment) (files StarterFiles, err error) {
	parts, err := splitRecipe(s.Recipe)
	if err != nil {
		return StarterFiles{}, err
	}
	files.Config, err = s.render(parts)
	if err != nil {
		return StarterFiles{}, err
	}
	files.Unset, err = env.unsetVariables(files.Config)
	if err != nil {
		return StarterFiles{}, err
	}
	files.Secrets = fmt.Append(secrets, "\n# Fill these in. docs/reference/recipes.md and the recipe's notes say what each is.\n")
	for _, name := range files.Unset {
		files.Secrets = fmt.Appendf(files.Secrets, "%s=''\n", name)
	}
	return files, nil
}

func (s Starter) render(recipe *recipeParts) ([]byte, error) {
	values := struct {
		Starter
		Parts *recipeParts
	}{s, recipe}
	var text bytes.Buffer
	if err := template.Must(template.New("").Parse(starterTemplate)).Execute(&text, values); err != nil {
		return nil, fmt.Errorf("fill in the config's template: %w", err)
	}
	return text.Bytes(), nil
}
