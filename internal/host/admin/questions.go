package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/relay"
)

const (
	statusPath  = "/status"
	explainPath = "/explain"
	askExplain  = "explain"
)

type explainQuestion struct {
	User   string `json:"user"`
	Entity string `json:"entity"`
}

// Answer has a node answer one kind of question from any node's Ask. The function reports false if this
// node has nothing to say.
func Answer[Q, A any](conn *relay.Conn, kind string, answer func(Q) (A, bool)) {
	conn.Answer(kind, func(data []byte) []byte {
		var question Q
		if json.Unmarshal(data, &question) != nil {
			return nil
		}
		value, ok := answer(question)
		if !ok {
			return nil
		}
		data, _ = json.Marshal(value)
		return data
	})
}

// Reply is one node's answer.
type Reply[A any] struct {
	Node   string
	Answer A
}

// Ask puts a question to all shards or all gateways, in JSON. It leaves out the nodes that had nothing to say.
func Ask[A any](ctx context.Context, conn *relay.Conn, nodes relay.NodeKind, kind string, question any) ([]Reply[A], error) {
	data, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	raw, err := conn.Ask(ctx, nodes, kind, data)
	var replies []Reply[A]
	for _, r := range raw {
		var answer A
		if json.Unmarshal(r.Data, &answer) == nil {
			replies = append(replies, Reply[A]{r.Node, answer})
		}
	}
	return replies, err
}

// AnswerExplain makes a gateway answer every admin address of its cluster.
// The function reports false if the user is not at this gateway.
func AnswerExplain(conn *relay.Conn, explain func(user, entity string) (inspect.Explanation, bool)) {
	Answer(conn, askExplain, func(q explainQuestion) (inspect.Explanation, bool) { return explain(q.User, q.Entity) })
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) {
	status, err := s.config.Relay.Status(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	WriteJSON(w, status)
}

func (s *Server) explain(w http.ResponseWriter, r *http.Request) {
	question := explainQuestion{User: r.FormValue("user"), Entity: r.FormValue("entity")}
	if question.User == "" || question.Entity == "" {
		http.Error(w, "name a user and an entity, as in /explain?user=ada&entity=42", http.StatusBadRequest)
		return
	}
	replies, err := Ask[inspect.Explanation](r.Context(), s.config.Relay, relay.Gateways, askExplain, question)
	// A server or a spectator may have several connections. One that sees the entity is preferred.
	var best *inspect.Explanation
	for _, reply := range replies {
		if best == nil || reply.Answer.Seen {
			best = &reply.Answer
		}
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case best == nil:
		http.Error(w, fmt.Sprintf("no user %q is connected to any gateway", question.User), http.StatusNotFound)
	default:
		WriteJSON(w, best)
	}
}

// WriteJSON answers a request with a value.
func WriteJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
