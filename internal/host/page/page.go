// Package page serves an embedded web page under a policy that lets it load nothing from elsewhere.
// It knows nothing of what the page shows.
package page

import (
	"io/fs"
	"net/http"
	"strings"
)

// policy also forbids inline code, and every way of turning a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; " +
	"connect-src 'self'"

// Handler serves a folder of a file system at the root, and only for reading. The page's scripts may connect to the page's
// own origin, and to any other sources that are given.
func Handler(files fs.FS, folder string, sources ...string) http.Handler {
	policy := strings.Join(append([]string{policy}, sources...), " ")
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
