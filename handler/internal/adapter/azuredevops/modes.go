package azuredevops

import (
	"archive/zip"
	"bytes"
)

// madeOnUnix, in an entry's CreatorVersion, says that the upper half of its attributes is a Unix mode.
const madeOnUnix = 3 << 8

// withUnixModes marks the entries of a zip that have a Unix mode as made on Unix. Azure DevOps writes its zips on
// Windows, and sets MS-DOS's bit for a directory on executables and links, which would otherwise be left out as
// directories. What is no sound zip is returned as it is, for its reader to refuse.
func withUnixModes(data []byte) []byte {
	packed, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return data
	}
	var marked bytes.Buffer
	writer := zip.NewWriter(&marked)
	for _, entry := range packed.File {
		if entry.ExternalAttrs>>16 != 0 {
			entry.CreatorVersion = entry.CreatorVersion&0xff | madeOnUnix
		}
		// Only entries that overlap could make the copy so much larger.
		if writer.Copy(entry) != nil || marked.Len() > 2*len(data) {
			return data
		}
	}
	if writer.Close() != nil {
		return data
	}
	return marked.Bytes()
}
