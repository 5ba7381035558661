package rest

import (
	"fmt"
	"net/url"
	"strings"
)

// pathOnTarget turns an address that a target gave into a path under its base URL. It refuses any other address, since
// the request would carry the target's credentials. A relative address starts from the path from.
func pathOnTarget(baseURL, from, address string) (string, error) {
	base, err := url.Parse(baseURL)
	if err != nil {
		return "", err
	}
	given, err := url.Parse(strings.ReplaceAll(address, " ", "%20"))
	if err != nil || address == "" {
		return "", fmt.Errorf("%.200q is not an address", address)
	}
	prefix := base.EscapedPath()
	if given.Scheme == "" && given.Host == "" && strings.HasPrefix(address, "/") && !strings.HasPrefix(given.EscapedPath(), prefix+"/") {
		// Like any path in the config, this one starts from the base URL.
		given, err = url.Parse(prefix + given.String())
		if err != nil {
			return "", fmt.Errorf("%.200q is not an address", address)
		}
	}
	current, err := url.Parse(baseURL + from)
	if err != nil {
		return "", err
	}
	resolved := current.ResolveReference(given)
	path, isUnder := strings.CutPrefix(resolved.EscapedPath(), prefix+"/")
	if !isUnder || resolved.User != nil || originOf(resolved) != originOf(base) {
		return "", fmt.Errorf("%.200q is not under the target's url, %s, so it is not followed", address, baseURL)
	}
	if resolved.RawQuery != "" {
		path += "?" + resolved.RawQuery
	}
	return "/" + path, nil
}

// originOf returns an address's scheme, host and port, without a port that is the scheme's own.
func originOf(address *url.URL) string {
	ownPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), ownPort)
}
