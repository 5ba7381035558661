package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

// Path is where a node takes the others' questions. It is no part of the API, and may change with any release.
const Path = "/cluster/ask"

const maxQuestion = 4 * provider.MaxBody

// refusalKinds lists the kinds of error that keep their kind when they are passed between nodes.
var refusalKinds = []error{usererr.ErrInvalid, usererr.ErrNotFound, usererr.ErrConflict, usererr.ErrUnavailable, usererr.ErrNoReply}

type question struct {
	target.Question
	Node string `json:"node"` // that it is meant for
}

type reply struct {
	target.Answer
	Kind    string `json:"kind,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

// ServeHTTP answers a question. The caller has checked the token.
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var q question
	var answer reply
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQuestion)).Decode(&q)
	if err == nil && q.Node != n.id {
		err = usererr.New(target.ErrNoOwner, "another node answers at that address; give each its own advertise")
	}
	if err == nil {
		answer.Answer, err = n.Targets().Answer(r.Context(), q.Question)
	}
	if refusal, ok := errors.AsType[*usererr.Error](err); ok {
		answer.Kind, answer.Refusal = refusal.Kind.Error(), refusal.Message
	} else if err != nil {
		answer.Refusal = "the node could not answer"
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // fails only if the other node has left
}

// Ask sends a question to the node that owns a target. It stops waiting if the target moves to another
// node.
func (n *Node) Ask(ctx context.Context, name string, q target.Question) (target.Answer, error) {
	owner, err := n.ownerOf(ctx, name)
	if err != nil || owner.ID == "" || owner.ID == n.id {
		return target.Answer{}, orCancelled(ctx, usererr.New(target.ErrNoOwner, "no node has taken target %s", name))
	}
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { // a frozen owner would never answer
		defer cancel()
		for loop.Sleep(asking, heartbeatInterval) {
			if now, err := n.ownerOf(asking, name); err == nil && now.ID != owner.ID {
				return
			}
		}
	}()
	answer, err := n.post(asking, owner, q)
	return answer, orCancelled(ctx, err)
}

func orCancelled(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (n *Node) ownerOf(ctx context.Context, name string) (m Member, err error) {
	err = n.DB.Read(ctx).Query(`SELECT id, address FROM nodes WHERE id = (SELECT owner FROM targets WHERE name = $1)`, name).Scan(&m.ID, &m.Address)
	return m, db.Optional(err)
}

// AskAll sends a question to every other node. A node that fails to answer gives the zero Answer.
func (n *Node) AskAll(ctx context.Context, q target.Question) []target.Answer {
	members, _ := Members(n.DB.Read(ctx)) // then none answers
	answers := make([]target.Answer, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.ID != n.id {
			asking.Go(func() { answers[i], _ = n.post(ctx, m, q) })
		}
	}
	asking.Wait()
	return answers
}

func (n *Node) post(ctx context.Context, to Member, q target.Question) (target.Answer, error) {
	answer, err := n.exchange(ctx, to.Address, question{q, to.ID})
	if err == nil && answer.Refusal == "" {
		return answer.Answer, nil
	}
	for _, kind := range refusalKinds {
		if err == nil && kind.Error() == answer.Kind {
			return target.Answer{}, usererr.New(kind, "%s", answer.Refusal)
		}
	}
	if err == nil {
		err = errors.New(answer.Refusal)
	}
	return target.Answer{}, usererr.New(target.ErrNoOwner, "the node that has target %s did not answer at %s: %v", q.Target, to.Address, err)
}

func (n *Node) exchange(ctx context.Context, address string, q question) (answer reply, err error) {
	body, err := json.Marshal(q)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+Path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+n.Config().Token)
	response, err := n.transport.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("HTTP %d; all nodes need the same token", response.StatusCode)
	}
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}
