package tfconfig

import (
	"bytes"
	"maps"
	"path"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// SnapshotForEngine returns the [archive.Snapshot] of a commit or package for an engine to run. Configuration, variable
// files and lock files are converted to UTF-8 if the engines cannot read their encoding. No other bytes change, because
// code can hash a file.
func SnapshotForEngine(files archive.Files) ([]byte, error) {
	tree, err := archive.NewTree(files)
	if err != nil {
		return nil, err
	}
	readable := maps.Clone(files)
	for name := range files {
		if !isConfig(name) && !IsVariableFile(name) && path.Base(name) != LockFile {
			continue
		}
		target, err := tree.Real(name)
		file, isFile := files[target]
		if err != nil || !isFile {
			continue
		}
		// A file that cannot be decoded is left unchanged. It becomes a fault of whichever module reads it.
		text, err := textfile.Decode(file.Data)
		if err != nil || bytes.Equal(text, file.Data) {
			continue
		}
		// The engines accept a UTF-8 byte order mark in native syntax, so such a file needs no change.
		if isJSON(name) || !bytes.Equal(text, bytes.TrimPrefix(file.Data, []byte("\ufeff"))) {
			file.Data = text
			readable[target] = file
		}
	}
	return archive.Snapshot(readable)
}

// IsVariableFile reports whether a name is that of a .tfvars or .tfvars.json file.
func IsVariableFile(name string) bool {
	return path.Ext(strings.TrimSuffix(name, ".json")) == ".tfvars"
}
