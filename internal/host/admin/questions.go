package admin

import (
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
	relay.Answer(conn, askExplain, func(q explainQuestion) (inspect.Explanation, bool) { return explain(q.User, q.Entity) })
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
	replies, err := relay.Ask[inspect.Explanation](r.Context(), s.config.Relay, relay.Gateways, askExplain, question)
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
