package admin

import (
	"embed"
	"net/http"
	"path"
)

//go:embed console
var console embed.FS

// The system's own table is not asked, because on Windows it may call scripts plain text.
var consoleTypes = map[string]string{
	".js":  "text/javascript; charset=utf-8",
	".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml",
}

// The page may call any address, because the node that it will have to turn to may not have joined yet.
// It can run only this node's scripts, and the members answer only each other's pages.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; " +
	"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; connect-src 'self' http: https:"

func consolePage(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", consolePolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	http.ServeFileFS(w, r, console, "console/index.html")
}

func consoleFile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	kind, ok := consoleTypes[path.Ext(name)]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", kind)
	http.ServeFileFS(w, r, console, "console/"+name)
}
