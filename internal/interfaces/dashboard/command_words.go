package dashboard

import (
	"regexp"
	"strings"
)

// Reasons are stored as the command line prints them. One that advises a command does so in a clause of its own, after
// the cause. A page leaves that clause out, and has a button in its place. It has to find the clause in the text, because
// the API gives a reason as one string, and earlier releases have stored theirs so. A test holds every such text to this form.

var (
	// commandInReason needs the quote, or else a whole command, as a carrier's own error may well speak of a waybill.
	commandInReason = regexp.MustCompile("`waybill [^`]+`|waybill events replay \\d+ --route|retry with --force")
	clauseStart     = regexp.MustCompile(`; |\. |, (?:or|which|unless) `)
	clauseEnd       = regexp.MustCompile(`; |\.(?: |$)|$`)

	// These two reasons speak of $parent and of adopting, which the form "Give the id" spares its reader.
	parentHasNoID   = regexp.MustCompile(`\$parent has no value, as route (\S+) remembered none for .*`)
	parentNeverCame = regexp.MustCompile(`[Ii]ts parent never came: route (\S+) has not delivered .*`)
)

// withoutCommands returns a reason less its advice for the command line.
func withoutCommands(reason string) string {
	reason = parentHasNoID.ReplaceAllString(reason,
		"Waybill does not know the id of the record that the route $1 made, which this belongs to. It is sent as soon as an operator gives that id.")
	reason = parentNeverCame.ReplaceAllString(reason,
		"The route $1 has not delivered the record that this belongs to. It is sent as soon as that is delivered, or an operator gives its id.")
	return withoutClauses(reason, commandInReason)
}

// withoutClauses drops each clause of a text that has a match. It keeps the first clause, which is the cause.
func withoutClauses(text string, pattern *regexp.Regexp) string {
	var kept strings.Builder
	for at := pattern.FindStringIndex(text); at != nil; at = pattern.FindStringIndex(text) {
		keepTo, end := at[1], at[1]
		if starts := clauseStart.FindAllStringIndex(text[:at[0]], -1); len(starts) > 0 {
			keepTo, end = starts[len(starts)-1][0], at[1]+clauseEnd.FindStringIndex(text[at[1]:])[0]
		}
		kept.WriteString(text[:keepTo])
		text = text[end:]
	}
	return kept.String() + text
}
