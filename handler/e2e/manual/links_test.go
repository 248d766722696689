package manual

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark/ast"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestEveryRelativeLinkLeadsToAFileAndAHeadingThatExist(t *testing.T) {
	t.Parallel()
	pages := allPages(t)
	anchors := map[string]map[string]bool{}
	for _, page := range pages {
		anchors[page.path] = page.anchors()
	}
	for _, page := range pages {
		for _, link := range page.relativeLinks(t) {
			_, err := os.Stat(filepath.Join(testenv.Root(t), link.file))
			if assert.NoError(t, err, "%s has a broken link", page.path) && link.anchor != "" {
				assert.True(t, anchors[link.file][link.anchor],
					"%s links to #%s, which is no heading of %s", page.path, link.anchor, link.file)
			}
		}
	}
}

func TestTheIndexListsEveryGuideAndReferencePage(t *testing.T) {
	t.Parallel()
	listed := map[string]bool{}
	for _, link := range readPage(t, "docs/README.md").relativeLinks(t) {
		listed[link.file] = true
	}
	for _, file := range filesEndingIn(t, ".md") {
		if dir := path.Dir(file); dir == "docs/how-to" || dir == "docs/reference" {
			assert.True(t, listed[file], "add %s to docs/README.md", file)
		}
	}
}

func TestEveryTestThatAGuaranteeCitesExists(t *testing.T) {
	t.Parallel()
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	declared := map[string]bool{}
	for _, file := range filesEndingIn(t, "_test.go") {
		source, err := os.ReadFile(filepath.Join(testenv.Root(t), file))
		require.NoError(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared[string(match[1])] = true
		}
	}
	guarantees := readPage(t, "docs/reference/guarantees.md")
	for _, name := range guarantees.codeSpans() {
		if strings.HasPrefix(name, "Test") {
			assert.True(t, declared[name], "%s cites %s, which does not exist", guarantees.path, name)
		}
	}
}

// link is the target of a link or an image, with the file's path from the repository's root.
type link struct{ file, anchor string }

func (p page) relativeLinks(t *testing.T) []link {
	t.Helper()
	var destinations [][]byte
	for _, node := range descendants[*ast.Link](p.root) {
		destinations = append(destinations, node.Destination)
	}
	for _, node := range descendants[*ast.Image](p.root) {
		destinations = append(destinations, node.Destination)
	}
	var links []link
	for _, destination := range destinations {
		target, err := url.Parse(string(destination))
		require.NoError(t, err, p.path)
		if target.IsAbs() {
			continue
		}
		file := p.path
		if target.Path != "" {
			file = path.Join(path.Dir(p.path), target.Path)
		}
		links = append(links, link{file: file, anchor: target.Fragment})
	}
	return links
}

var punctuation = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)

// anchors returns the names that GitHub gives the page's headings. GitHub numbers a name that repeats.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range descendants[*ast.Heading](p.root) {
		words := punctuation.ReplaceAllString(strings.ToLower(p.plainText(heading)), "")
		name := strings.ReplaceAll(words, " ", "-")
		unique := name
		for n := 1; anchors[unique]; n++ {
			unique = fmt.Sprintf("%s-%d", name, n)
		}
		anchors[unique] = true
	}
	return anchors
}
