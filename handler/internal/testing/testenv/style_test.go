package testenv_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// An assignment in a header is easily missed, because the condition beside it is what a reader looks for.
func TestNoIfOrSwitchHeaderAssignsToAnOuterVariable(t *testing.T) {
	files, checked := token.NewFileSet(), 0
	check := func(node ast.Node) bool {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		}
		if declaration, ok := header.(*ast.AssignStmt); header != nil && (!ok || declaration.Tok != token.DEFINE) {
			t.Errorf("%s: put this statement on a line of its own", files.Position(header.Pos()))
		}
		return true
	}
	for _, dir := range []string{"handler", "scripts"} {
		err := filepath.WalkDir(filepath.Join(testenv.Root(t), dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err == nil {
				checked++
				ast.Inspect(file, check)
			}
			return err
		})
		require.NoError(t, err)
	}
	assert.Positive(t, checked)
}
