// Package slicesx has what the standard package slices lacks.
package slicesx

// Filter returns the items that pass a test, in a new slice.
func Filter[T any](items []T, passes func(T) bool) (passed []T) {
	for _, item := range items {
		if passes(item) {
			passed = append(passed, item)
		}
	}
	return passed
}
