package ui

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/a-h/templ"
	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gmtext "github.com/yuin/goldmark/text"
)

// maxMarkdown is the size above which a document is shown as plain text, since parsing is not linear for every input.
const maxMarkdown = 128 << 10

// prose is the policy that sanitizes Markdown. It removes images, which would tell their host who is reading, and every
// attribute that htmx or a style sheet could use.
var prose = sync.OnceValue(func() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowElements("h3", "h4", "h5", "h6", "p", "br", "hr", "em", "strong", "del", "code", "pre", "blockquote",
		"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td")
	p.AllowAttrs("href").OnElements("a")
	p.AllowURLSchemes("https", "http", "mailto")
	p.RequireNoReferrerOnLinks(true)
	return p
})

// Markdown shows a document that someone else wrote.
func Markdown(source string) View {
	if len(source) > maxMarkdown {
		return Pre(source)
	}
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		converter := goldmark.New(goldmark.WithExtensions(extension.GFM))
		document := converter.Parser().Parse(gmtext.NewReader([]byte(source)))
		for node := document.FirstChild(); node != nil; node = node.NextSibling() {
			// The page itself uses h1 and h2, so the document's headings start at h3.
			if heading, ok := node.(*ast.Heading); ok {
				heading.Level = min(heading.Level+2, 6)
			}
		}
		var html bytes.Buffer
		if err := converter.Renderer().Render(&html, []byte(source), document); err != nil {
			return err
		}
		_, err := io.WriteString(w, `<div class="prose">`+prose().Sanitize(html.String())+`</div>`)
		return err
	})
}
