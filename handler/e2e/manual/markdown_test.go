// Package manual tests the repository's Markdown files against the program that they describe.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// page is a parsed Markdown file.
type page struct {
	// path is relative to the repository's root.
	path   string
	source []byte
	root   ast.Node
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(testenv.Root(t), path))
	require.NoError(t, err)
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	return page{path: path, source: source, root: parser.Parse(text.NewReader(source))}
}

func allPages(t *testing.T) []page {
	t.Helper()
	var pages []page
	for _, path := range filesEndingIn(t, ".md") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// filesEndingIn lists files by their paths from the repository's root. It skips hidden directories and dist, which
// hold downloaded tools and build output.
func filesEndingIn(t *testing.T, suffix string) []string {
	t.Helper()
	var paths []string
	err := fs.WalkDir(os.DirFS(testenv.Root(t)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := path != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || path == "dist") {
			return fs.SkipDir
		}
		if !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

// descendants returns the nodes of one type below a parent, in the order of the document.
func descendants[T ast.Node](parent ast.Node) []T {
	var found []T
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if node, ok := child.(T); ok {
			found = append(found, node)
		}
		found = append(found, descendants[T](child)...)
	}
	return found
}

// plainText returns the text of a heading or a code span without its markup.
func (p page) plainText(node ast.Node) string {
	var plain strings.Builder
	for _, part := range descendants[*ast.Text](node) {
		plain.Write(part.Value(p.source))
	}
	return strings.ReplaceAll(plain.String(), "\n", " ")
}

// codeBlock is a fenced block of code.
type codeBlock struct{ language, text string }

func (p page) codeBlocks() []codeBlock {
	var blocks []codeBlock
	for _, node := range descendants[*ast.FencedCodeBlock](p.root) {
		blocks = append(blocks, codeBlock{
			language: string(node.Language(p.source)), text: string(node.Lines().Value(p.source)),
		})
	}
	return blocks
}

func (p page) codeSpans() []string {
	var spans []string
	for _, node := range descendants[*ast.CodeSpan](p.root) {
		spans = append(spans, p.plainText(node))
	}
	return spans
}
