package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// addVersion adds --version. A build does not record its commit, so the version shows the program's checksum, which is
// also what pipelines pin.
func addVersion(root *cobra.Command) {
	cobra.AddTemplateFunc("checksum", ownChecksum)
	root.Version = fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.SetVersionTemplate("plangate sha256:{{checksum}} {{.Version}}\n")
}

func ownChecksum() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return archive.DigestFile(path)
}
