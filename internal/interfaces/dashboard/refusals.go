package dashboard

import (
	"errors"
	"net/http"

	"github.com/waybill/waybill/internal/core/usererr"
)

// refusalSentence returns a refusal's message as a sentence for a page.
func refusalSentence(refusal *usererr.Error) string { return sentence(plainReason(refusal.Message)) }

// rewordRefusal applies inFormWords to a refusal, and returns any other error as it is.
func rewordRefusal(err error) error {
	if refusal, isRefusal := errors.AsType[*usererr.Error](err); isRefusal {
		reworded := *refusal
		reworded.Message = inFormWords(refusal.Message)
		return &reworded
	}
	return err
}

// refuse shows a form again with the reason for a refusal, so that it can be corrected. It returns any other error.
func (p *page) refuse(err error, reword func(string) string) (*page, error) {
	refusal, isRefusal := errors.AsType[*usererr.Error](err)
	if !isRefusal {
		return nil, err
	}
	p.status, p.Refusal = http.StatusConflict, reword(refusal.Message)
	return p, nil
}
