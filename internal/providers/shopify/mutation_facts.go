package shopify

//go:generate go run ./gen

// facts is what the schema says of a mutation.
type facts struct {
	since          string // the first API version for which these facts hold
	errorList      string // the payload's list of user errors
	hasCode        bool   // the user errors have a code field; selecting one where there is none invalidates the document
	takesDirective bool   // the mutation takes @idempotent
	keyPath        string // where its arguments take an idempotency key
	// These two are set for a mutation that may apply some of its items and refuse the others.
	inputLists  []string // the paths of the lists in its arguments
	resultLists []string // the selections of the payload's lists of what it applied

	jobs []jobField // the payload's fields that stand for work in the background
}

// factsFor returns what the schema of an API version says about a mutation, or the zero value for one that
// Waybill does not know. A version newer than the table is taken to be like the newest in it.
func factsFor(mutation, version string) (found facts) {
	for _, f := range mutations()[mutation] {
		if f.since <= max(version, oldestVersion) {
			found = f
		}
	}
	// A retired version is served by a newer one, but which is not certain, and
	// the directive is an error where it is undefined.
	if version < oldestVersion {
		found.takesDirective = false
	}
	return found
}
