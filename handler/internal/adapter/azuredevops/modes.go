package azuredevops

import (
	"archive/zip"
	"bytes"
)

// madeOnUnix, in an entry's CreatorVersion, says that the upper half of its attributes is a Unix mode.
const madeOnUnix = 3 << 8

// withUnixModes marks each zip entry that has a Unix mode as made on Unix. Azure DevOps writes its zips on Windows, and
// sets the MS-DOS directory bit on executables and symbolic links. Without the mark, those files would be skipped as
// directories. An invalid zip is returned unchanged, so that the archive reader reports the error.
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
		// The copy can double in size only if entries overlap, which makes the zip invalid.
		if writer.Copy(entry) != nil || marked.Len() > 2*len(data) {
			return data
		}
	}
	if writer.Close() != nil {
		return data
	}
	return marked.Bytes()
}
