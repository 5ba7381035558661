package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
)

// replyVariables are what a reply rule's expressions may use beside the JSON body.
var replyVariables = []string{"$status", "$headers", "$text"}

// ReplyRule gives a verdict to the replies that match a condition. When, Reason and Wait are jq.
type ReplyRule struct {
	When    string
	Verdict provider.Verdict
	Reason  string // empty to quote the start of the reply
	Wait    string // gives seconds; empty to use Retry-After
}

type replyRule struct {
	verdict            provider.Verdict
	when, reason, wait *jq.Expr // reason and wait may be nil
}

// replyRules are a target's rules, in the order of its config. The first that matches decides.
type replyRules struct {
	rules []replyRule
	// usesText is false if no expression needs $text, which saves a copy of every body.
	usesText bool
}

func compileReplyRules(given []ReplyRule, definitions *jq.Definitions) (replyRules, error) {
	var compiled replyRules
	for i, settings := range given {
		rule, err := compileReplyRule(settings, definitions)
		if err != nil {
			return compiled, fmt.Errorf("replies[%d].%w", i+1, err)
		}
		compiled.rules = append(compiled.rules, rule)
		compiled.usesText = compiled.usesText || strings.Contains(settings.When+settings.Reason+settings.Wait, "$text")
	}
	return compiled, nil
}

func compileReplyRule(settings ReplyRule, definitions *jq.Definitions) (rule replyRule, err error) {
	rule.verdict = settings.Verdict
	// The condition is compiled alone first, so that an error quotes only what the user wrote.
	_, err = definitions.Compile(settings.When, replyVariables...)
	if err != nil {
		return rule, fmt.Errorf("when: %w", err)
	}
	// A condition such as `.errors[].code == 5` has an answer for each error, and one yes is a match.
	rule.when, err = definitions.Compile("("+settings.When+"\n) | select(.)", replyVariables...)
	if err != nil {
		return rule, fmt.Errorf("when: %w", err)
	}
	rule.reason, err = compileOptional(settings.Reason, definitions)
	if err != nil {
		return rule, fmt.Errorf("reason: %w", err)
	}
	rule.wait, err = compileOptional(settings.Wait, definitions)
	if err != nil {
		return rule, fmt.Errorf("wait: %w", err)
	}
	return rule, nil
}

func compileOptional(source string, definitions *jq.Definitions) (*jq.Expr, error) {
	if source == "" {
		return nil, nil
	}
	return definitions.Compile(source, replyVariables...)
}

// judge gives the outcome the verdict of the first rule that matches, and reports whether one did.
func (set replyRules) judge(reply provider.Reply, body replyBody, outcome *provider.Outcome) (matched bool) {
	if len(set.rules) == 0 {
		return false
	}
	input := set.inputOf(reply, body)
	for _, rule := range set.rules {
		if input.evaluate(rule.when) == nil {
			continue
		}
		outcome.Verdict, outcome.Reason = rule.verdict, ""
		if rule.verdict != provider.Applied {
			outcome.Reason = cmp.Or(input.text(rule.reason), describeReply(reply))
		}
		outcome.Wait = cmp.Or(retryAfter(input.text(rule.wait), reply.Header, time.Now()), outcome.Wait)
		return true
	}
	return false
}

// ruleInput is a reply as a rule's expressions see it.
type ruleInput struct {
	body      []byte
	variables []json.RawMessage // in the order of replyVariables
}

func (set replyRules) inputOf(reply provider.Reply, body replyBody) ruleInput {
	var textJSON json.RawMessage
	if set.usesText {
		// The error is ignored because a string always marshals.
		textJSON, _ = json.Marshal(string(body.text))
	}
	input := ruleInput{body: body.json, variables: []json.RawMessage{json.RawMessage(strconv.Itoa(reply.Status)), provider.HeadersAsJSON(reply.Header), textJSON}}
	if input.body == nil {
		input.body = []byte("null")
	}
	return input
}

// evaluate returns an expression's first value, or nil if it has none. An expression
// that cannot be applied to this reply, such as `.error` to a list, has none.
func (in ruleInput) evaluate(expr *jq.Expr) json.RawMessage {
	if expr == nil {
		return nil
	}
	value, err := expr.First(in.body, in.variables...)
	if err != nil {
		return nil
	}
	return value
}

// text returns an expression's first value for people to read: on one line, and without the quotes of a
// string.
func (in ruleInput) text(expr *jq.Expr) string {
	value := gjson.ParseBytes(in.evaluate(expr))
	return strings.Join(strings.Fields(value.String()), " ")
}
