package dashboard

import (
	"regexp"
	"strings"
)

// The jobs word their advice for the command line. This file words it for someone who has a form in its place.

var (
	optionInReason  = regexp.MustCompile(`\B--[a-z]{2}`)
	exampleOfOption = regexp.MustCompile(`, as in --(map '[^']*'|encoding [\w-]+)`)
	leftOutByOption = regexp.MustCompile(` with --map '[^']*='`)

	// optionWords has each option's name in columns.html or run-action.html. A phrase comes before any that it starts with.
	optionWords = strings.NewReplacer(
		"with --map", "under “Columns”",
		"give --quantity on_hand", "under “What the quantities count”, choose On hand",
		"--quantity available", "Available",
		"--quantity", "“What the quantities count”",
		"with --decimal point or --decimal comma", "under “Decimal mark”",
		"with --encoding", "under “Encoding”",
		"with --sheet", "under “Sheet”",
		"with --location", "under “Location”",
		"with --as-of", "under “Counted at”",
		"in --as-of", "under “Counted at”",
		"--on-conflict delta", "a new undo with “Take back only the difference”",
		"--activate", "the choice “Stock items at new locations”",
		"--shared-skus", "the choice “Set every variant that shares a SKU”",
		"--prune", "the choice “Delete what the file leaves out”",
		"--rewrite", "the choice “Send ignored values again”",
		"--id-metafield", "the choice “Metafield for those ids”",
		"--map", "“Columns”",
		"--on-conflict", "“If the shop's quantity has changed too”",
		"--id-column", "the choice “Column of your own product ids”",
		"--report", "the report",
		" again with --dry-run", " again",
	)
)

// inFormWords names the forms' choices in place of a sync's options. It drops the advice of an option that no form has.
func inFormWords(message string) string {
	message = exampleOfOption.ReplaceAllString(withoutCommands(message), "")
	return withoutOptions(optionWords.Replace(leftOutByOption.ReplaceAllString(message, " under “Columns”")))
}

// withoutOptions drops the clauses of a message that advise an option, for a form that has no such choice.
func withoutOptions(message string) string {
	return withoutClauses(withoutCommands(message), optionInReason)
}
