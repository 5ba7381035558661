package sim

import "slices"

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// firstWhere returns the first item that passes a test, or the zero value.
func firstWhere[T any](items []T, passes func(T) bool) (found T) {
	if i := slices.IndexFunc(items, passes); i >= 0 {
		return items[i]
	}
	return found
}

func always[T any](T) bool { return true }

// without changes items in place.
func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(items, func(item T) bool { return item == unwanted })
}

// convertAll never returns nil, so that an empty list is [] in JSON.
func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
