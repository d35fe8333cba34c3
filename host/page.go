package host

import (
	"errors"
	"net/http"

	"github.com/ambit-net/ambit/internal/host/node"
)

// pageHandler serves the config's Page, and is nil if there is none.
func (c Config) pageHandler() http.Handler {
	if c.Page == nil {
		return nil
	}
	files, mux := http.FileServerFS(c.Page), http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		// A browser that kept the last build's script would predict by the last build's rules.
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
	return mux
}

// withPage returns the access with the config's Page as its handler.
func (c Config) withPage(access Access) (node.Access, error) {
	if c.Page != nil && access.Handler != nil {
		return node.Access{}, errors.New("both Config.Page and Access.Handler would serve the same paths; set only one")
	}
	if c.Page != nil {
		access.Handler = c.pageHandler()
	}
	return node.Access(access), nil
}
