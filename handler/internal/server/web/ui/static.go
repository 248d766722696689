package ui

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed static
var static embed.FS

// assetVersion is a hash of the static files. It is part of their URLs, so browsers can cache them forever.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(static, "static/*") // The pattern is well formed.
	for _, name := range names {
		data, _ := static.ReadFile(name) // It has just been listed.
		sum.Write(data)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func asset(name string) string { return "/ui/static/" + name + "?v=" + assetVersion() }

// ServeStatic serves the style sheet, the scripts and the icon. The route names the file {file}.
func ServeStatic(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, static, "static/"+r.PathValue("file"))
}

// icons are SVG paths on a grid of 16 by 16.
var icons = map[string]string{
	"plain":       "M5 8h6",
	"good":        "M3 8.5l3.2 3.2L13 4.8",
	"info":        "M8 1.8a6.2 6.2 0 100 12.4A6.2 6.2 0 008 1.8zM8 7.5V11M8 5v.1",
	"warn":        "M8 2L1.5 13.5h13zM8 6.5v3M8 11.5v.1",
	"bad":         "M4 4l8 8M12 4l-8 8",
	"busy":        "M14 8a6 6 0 11-6-6",
	"lock":        "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 015 0v2.5",
	"deployments": "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
	"modules":     "M8 1.5l5.5 3v7l-5.5 3-5.5-3v-7zM2.5 4.5L8 7.5l5.5-3M8 7.5v7",
	"guardrails":  "M8 1.5l5.5 2v4c0 3.5-2.5 5.8-5.5 7-3-1.2-5.5-3.5-5.5-7v-4z",
	"approvals":   "M8 1.8a6.2 6.2 0 100 12.4A6.2 6.2 0 008 1.8zM5.3 8.2l2 2 3.5-4",
	"audit":       "M3.5 1.8h9v12.4h-9zM6 5h4M6 8h4M6 11h2",
	"settings":    "M2 4.5h12M2 11.5h12M5.5 2.5v4M10.5 9.5v4",
}
