// Package page serves an embedded web page under a policy that lets it load nothing from elsewhere.
// It knows nothing of what the page shows.
package page

import (
	"io/fs"
	"net/http"
)

// policy also forbids inline code, and every way of turning a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves a folder of a file system at the root, and only for reading.
func Handler(files fs.FS, folder string) http.Handler {
	root, _ := fs.Sub(files, folder)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		http.FileServerFS(root).ServeHTTP(w, r)
	})
	return mux
}
