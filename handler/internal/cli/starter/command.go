package starter

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Command returns `plangate starter`.
func Command() *cobra.Command { return command(ownBinary) }

func command(own func() (*binary, error)) *cobra.Command {
	var options Options
	cmd := &cobra.Command{
		Use:   "starter github|azure-devops --url URL DIR",
		Short: "Write a repository that runs operations in your CI",
		Long: `Write a repository that runs operations in your CI. It contains the pipeline, an example module, and a
README with the set-up steps. The command works offline, and never overwrites a file.`,
		Args:         cobra.ExactArgs(2),
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Platform = args[0]
			if options.Checksum == "" {
				program, err := own()
				if err != nil {
					return problem.InField("--checksum", "is needed, because %v. The service shows it at %s", err, ChecksumPath)
				}
				options.Checksum = program.checksum
				cmd.PrintErrf("The pipeline pins this program as its runner. If the service is another build, "+
					"set --checksum to the value that the service shows at %s.\n", ChecksumPath)
			}
			names, err := Write(args[1], options)
			if err != nil {
				return err
			}
			for _, name := range names {
				fmt.Fprintln(cmd.OutOrStdout(), "Wrote", filepath.Join(args[1], name))
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "The next steps are in", filepath.Join(args[1], "README.md"))
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.URL, "url", "", "the service's address, such as https://plangate.example.com (required)")
	flags.StringVar(&options.Checksum, "checksum", "", "the SHA-256 of the service's runner (default: this program's)")
	flags.StringVar(&options.Engine, "engine", protocol.OpenTofu, "opentofu or terraform, for the set-up steps")
	return cmd
}
