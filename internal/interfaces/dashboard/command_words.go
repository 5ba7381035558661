package dashboard

import (
	"regexp"
	"strings"

	"github.com/waybill/waybill/internal/core/users"
)

// Reasons are stored as the command line prints them, so some advise a command. This file words those for a page.

// pagesForCommands has the advice that a page or a form can take the place of. A phrase comes before any that it starts with.
var pagesForCommands = []struct {
	advice *regexp.Regexp
	onPage string
}{
	{
		regexp.MustCompile(`\$parent has no value, as route (\S+) remembered none for .*`),
		"Waybill does not know the id of the record that the route $1 made, which this belongs to. It is sent as soon as an operator gives that id.",
	},
	{
		regexp.MustCompile(`[Ii]ts parent never came: route (\S+) has not delivered .*`),
		"The route $1 has not delivered the record that this belongs to. It is sent as soon as that is delivered, or an operator gives its id.",
	},
	{regexp.MustCompile("use `waybill writes resolve (\\d+)`"), "resolve write $1 under Dead letters"},
	{regexp.MustCompile("give the new total to `waybill sync stock`"), "upload the new total in a stock file"},
	{regexp.MustCompile("`waybill runs cancel \\d+` drops"), "Discard, on its page, drops"},
	{regexp.MustCompile("`waybill runs cancel \\d+`"), "Stop, on its page"},
	{regexp.MustCompile("`waybill status` says why, and `waybill targets resume \\S+` ends the pause"), "its page says why, and an operator can resume it there"},
	{regexp.MustCompile("`waybill (?:status|targets list)`"), "the Overview"},
	{regexp.MustCompile("`waybill (event|run|write)s show (\\d+)`"), "the page of $1 $2"},
	// No page replays an event, so this command only gains the quotes that the others have.
	{regexp.MustCompile(`: (waybill events replay \d+ --route \S+ --force)`), ": `$1`"},
}

// quotedCommand needs the quotes, as a carrier's own error may well speak of a waybill.
var quotedCommand = regexp.MustCompile("(?:: )?(?:`waybill [^`]+`|--unseen send or --unseen adopt)")

// withPagesForCommands names the page or the form in place of each command that has one.
func withPagesForCommands(text string) string {
	for _, p := range pagesForCommands {
		text = p.advice.ReplaceAllString(text, p.onPage)
	}
	return text
}

// reasonFor is plainReason for a reader with a role. A command that no page replaces is shown only to an operator.
func reasonFor(role users.Role, reason string) string {
	reason = plainReason(reason)
	if role.Includes(users.Operator) || !quotedCommand.MatchString(reason) {
		return reason
	}
	reason = quotedCommand.ReplaceAllStringFunc(reason, func(command string) string {
		if strings.HasPrefix(command, ": ") {
			return " with an operator's command"
		}
		return "an operator's command"
	})
	return strings.TrimSuffix(reason, ".") + ". Ask an operator, who is shown the command here."
}
