package config

import "strings"

// isInlineGraphQL reports whether the value of a mutation or a query is the document itself, and not a file's name.
func isInlineGraphQL(value string) bool { return strings.Contains(value, "{") }

// ReadGraphQL returns the document that the value of a mutation or a query holds or names.
func ReadGraphQL(value string) (string, error) {
	if isInlineGraphQL(value) {
		return value, nil
	}
	text, err := readText(value)
	return string(text), err
}

// Mutations returns the values of the mutation keys with which the route writes to a shop.
func (r *Route) Mutations(shop string) (values []string) {
	add := func(to, mutation string, correct *Correct) {
		if to == shop && mutation != "" {
			values = append(values, mutation)
		}
		if to == shop && correct != nil && correct.Mutation != "" {
			values = append(values, correct.Mutation)
		}
	}
	add(r.To, r.Mutation, r.Correct)
	for _, step := range r.Steps {
		add(step.Target(r.From), step.Mutation, step.Correct)
	}
	return values
}

// documents returns the keys of a route that hold a GraphQL document, or the name of its file.
func (r *Route) documents() []*string {
	documents := []*string{&r.Mutation}
	if r.Find != nil {
		documents = append(documents, &r.Find.Query)
	}
	if r.Correct != nil {
		documents = append(documents, &r.Correct.Mutation)
	}
	for _, step := range r.Steps {
		documents = append(documents, &step.Mutation)
		if step.Find != nil {
			documents = append(documents, &step.Find.Query)
		}
		if step.Correct != nil {
			documents = append(documents, &step.Correct.Mutation)
		}
	}
	return documents
}

// documentFiles returns the keys of a route that name a GraphQL file.
func (r *Route) documentFiles() (files []*string) {
	for _, document := range r.documents() {
		if *document != "" && !isInlineGraphQL(*document) {
			files = append(files, document)
		}
	}
	return files
}
