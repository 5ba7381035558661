package shopify

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// condition is something that a mutation's input must meet for a repeat to be harmless.
type condition struct {
	text   string   // how the reference page words it, to follow "only if"
	inputs []string // the arguments and input fields that it reads, which a test looks for in the schemas
	holds  func(arguments gjson.Result) bool
}

// asCode writes names as Markdown code, with "or" between them.
func asCode(names ...string) string { return "`" + strings.Join(names, "` or `") + "`" }

// everyNamed reports whether each member of that name, at any depth, passes a test.
func everyNamed(arguments gjson.Result, name string, passes func(gjson.Result) bool) bool {
	all := true
	walk(arguments, 0, func(found string, member gjson.Result, _ int) {
		all = all && (found != name || passes(member))
	})
	return all
}

// without requires that none of the names is given, at any depth.
func without(names ...string) condition {
	return condition{
		text: "it has no " + asCode(names...), inputs: names,
		holds: func(arguments gjson.Result) bool { return !hasAny(arguments, names...) },
	}
}

// with requires a value that is neither null nor an empty list, at one of the paths.
func with(paths ...string) condition {
	var names []string
	for _, path := range paths {
		names = append(names, strings.Split(path, ".")...)
	}
	return condition{
		text: "it has " + asCode(paths...), inputs: names,
		holds: func(arguments gjson.Result) bool {
			return slices.ContainsFunc(paths, func(path string) bool { return given(arguments.Get(path)) })
		},
	}
}

// off requires that a flag whose default is false is left out, null or false.
func off(name string) condition {
	isOff := func(flag gjson.Result) bool { return flag.Type == gjson.Null || flag.Type == gjson.False }
	return condition{
		text: asCode(name) + " is not true", inputs: []string{name},
		holds: func(arguments gjson.Result) bool { return everyNamed(arguments, name, isOff) },
	}
}

// turnedOff requires that an argument whose default is true is given as false.
func turnedOff(name string) condition {
	return condition{
		text: asCode(name) + " is given as false", inputs: []string{name},
		holds: func(arguments gjson.Result) bool { return arguments.Get(name).Type == gjson.False },
	}
}

// eachHasID requires an id on every item of the lists of that name, at any depth.
func eachHasID(list string) condition {
	allHaveIDs := func(items gjson.Result) bool {
		return !slices.ContainsFunc(items.Array(), func(item gjson.Result) bool { return item.Get("id").String() == "" })
	}
	return condition{
		text: "each of its " + asCode(list) + " has an `id`", inputs: []string{list},
		holds: func(arguments gjson.Result) bool { return everyNamed(arguments, list, allHaveIDs) },
	}
}

func hasValueAt(arguments gjson.Result, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.TrimSpace(arguments.Get(path).String()) != "" })
}

func namesRecordByID(arguments gjson.Result) bool {
	return hasValueAt(arguments, "input.id", "identifier.id")
}

// namesItsRecord requires that a set is an upsert, and not a call that creates a record every time.
var namesItsRecord = condition{
	text: "it has an `identifier` or an `id`", inputs: []string{"identifier"},
	holds: func(arguments gjson.Result) bool {
		return namesRecordByID(arguments) ||
			hasValueAt(arguments, "identifier.handle", "identifier.customId.value", "identifier.email", "identifier.phone")
	},
}

// keepsItsName requires that a mutation does not change the handle, email or phone by which it finds its record.
// Under the old one, a repeat would find another record or none, and an upsert would then create a second.
func keepsItsName(identifier, input string) condition {
	return condition{
		text: "its " + asCode(input) + " does not change what " + asCode(identifier) + " finds it by", inputs: []string{identifier, input},
		holds: func(arguments gjson.Result) bool {
			return !slices.ContainsFunc([]string{"handle", "email", "phone"}, func(name string) bool {
				before, after := arguments.Get(identifier+"."+name), arguments.Get(input+"."+name)
				return before.Str != "" && after.Exists() && after.Str != before.Str
			})
		},
	}
}

// isPlainHandle reports whether a handle is words with no capital letters, joined by single hyphens.
func isPlainHandle(handle string) bool {
	isForbidden := func(r rune) bool {
		return !unicode.In(r, unicode.Ll, unicode.Lo) && !strings.ContainsRune("0123456789_-", r)
	}
	return !strings.ContainsFunc(handle, isForbidden) && !slices.Contains(strings.Split(handle, "-"), "")
}

// hasPlainHandle requires that an upsert's handle is one that Shopify stores as it is. "Blue Tee" is stored as
// "blue-tee", so a repeat might not find the record, and create a second one.
func hasPlainHandle(identifier string) condition {
	return condition{
		text: "a handle in " + asCode(identifier) + " is lower-case words joined by hyphens", inputs: []string{identifier},
		holds: func(arguments gjson.Result) bool {
			handle := arguments.Get(identifier + ".handle")
			return handle.Type == gjson.Null || isPlainHandle(handle.Str)
		},
	}
}

// createsAtOnce requires that an upsert which may create its record does not run as a job. The jobs of two attempts
// could run together, and each find no record. The schema does not say what a `synchronous` of null means.
var createsAtOnce = condition{
	text: "it names its record by `id` when `synchronous` is false or null", inputs: []string{"synchronous"},
	holds: func(arguments gjson.Result) bool {
		synchronous := arguments.Get("synchronous")
		return !synchronous.Exists() || synchronous.Type == gjson.True || namesRecordByID(arguments)
	},
}

func runsAsJob(arguments gjson.Result) bool { return arguments.Get("synchronous").Type == gjson.False }

// noFileFromURL requires that each theme file's contents are in the request.
var noFileFromURL = condition{
	text: "no file's `type` is `URL`", inputs: []string{"type"},
	holds: func(arguments gjson.Result) bool {
		return everyNamed(arguments, "type", func(kind gjson.Result) bool { return kind.Str != "URL" })
	},
}

// onlyActivates requires that a change of where an item is stocked turns no location off.
var onlyActivates = condition{
	text: "each `activate` is true", inputs: []string{"activate"},
	holds: func(arguments gjson.Result) bool {
		return everyNamed(arguments, "activate", func(flag gjson.Result) bool { return flag.Type == gjson.True })
	},
}

// hasEndIfEnded requires the end time of a marketing activity that is over. Shopify fills in a missing one when it
// creates the activity, and clears it when it updates the activity.
var hasEndIfEnded = condition{
	text: "it has `input.end` when its `status` is `INACTIVE` or `DELETED_EXTERNALLY`", inputs: []string{"end", "status"},
	holds: func(arguments gjson.Result) bool {
		status := arguments.Get("input.status").Str
		return hasValueAt(arguments, "input.end") || status != "INACTIVE" && status != "DELETED_EXTERNALLY"
	},
}
