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

// AnswerExplain makes a gateway answer every admin address of its cluster.
// The function reports false if the user is not at this gateway.
func AnswerExplain(conn *relay.Conn, explain func(user, entity string) (inspect.Explanation, bool)) {
	conn.Answer(askExplain, func(data []byte) []byte {
		var question explainQuestion
		if json.Unmarshal(data, &question) != nil {
			return nil
		}
		explanation, here := explain(question.User, question.Entity)
		if !here {
			return nil
		}
		answer, _ := json.Marshal(explanation)
		return answer
	})
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) {
	status, err := s.config.Relay.Status(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	writeJSON(w, status)
}

func (s *Server) explain(w http.ResponseWriter, r *http.Request) {
	question := explainQuestion{User: r.FormValue("user"), Entity: r.FormValue("entity")}
	if question.User == "" || question.Entity == "" {
		http.Error(w, "name a user and an entity, as in /explain?user=ada&entity=42", http.StatusBadRequest)
		return
	}
	best, err := s.askGateways(r.Context(), question)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case best == nil:
		http.Error(w, fmt.Sprintf("no user %q is connected to any gateway", question.User), http.StatusNotFound)
	default:
		writeJSON(w, best)
	}
}

// askGateways prefers a connection that sees the entity, since servers and spectators may have several.
func (s *Server) askGateways(ctx context.Context, question explainQuestion) (*inspect.Explanation, error) {
	data, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	replies, err := s.config.Relay.Ask(ctx, relay.Gateways, askExplain, data)
	if err != nil {
		return nil, err
	}
	var best *inspect.Explanation
	for _, reply := range replies {
		var explanation inspect.Explanation
		if json.Unmarshal(reply.Data, &explanation) == nil && (best == nil || explanation.Seen) {
			best = &explanation
		}
	}
	return best, nil
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
