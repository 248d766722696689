package azuredevopstest

import (
	"archive/zip"
	"bytes"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

// unixAttributes maps git's file mode to the zip attributes that Azure DevOps sets for zipForUnix: the Unix mode in the
// upper half, and the MS-DOS directory bit.
var unixAttributes = map[string]uint32{"100755": 0o100755<<16 | 0x10, "120000": 0o120777<<16 | 0x10}

// zipOf packs entries as Azure DevOps does: on Windows, without directories, and with no regard for .gitattributes. A
// submodule becomes a file that holds the id of its commit.
func zipOf(git hostapitest.Git, entries []hostapitest.Entry, forUnix bool) ([]byte, error) {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, entry := range entries {
		content := []byte(entry.Object)
		switch entry.Type {
		case "tree":
			continue
		case "blob":
			content, _ = git.Blob(entry.Object) // It has just been listed.
		}
		header := &zip.FileHeader{Name: entry.Path, Method: zip.Deflate}
		if forUnix {
			header.ExternalAttrs = unixAttributes[entry.Mode]
		}
		file, err := writer.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return packed.Bytes(), err
}
