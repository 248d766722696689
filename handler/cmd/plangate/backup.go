package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/app"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/workflow/backup"
)

const (
	passphraseSetting = "PLANGATE_BACKUP_PASSPHRASE"
	minPassphrase     = 16
	backupHelp        = "\nIt works on the store and the vault directly, with the settings of `plangate serve`, and " +
		"takes the file's passphrase from " + passphraseSetting + "."
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup TENANT FILE",
		Short:   "Copy a tenant, secrets included, to an encrypted file",
		Long:    "Copies a tenant to a new file." + backupHelp,
		Example: "  plangate backup 0f8fad5b-d9cb-469f-a165-70867728950e plangate.age",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			return withSite(command, readExistingSite, func(ctx context.Context, site backup.Site, passphrase string) error {
				key, err := age.NewScryptRecipient(passphrase)
				if err != nil {
					return err
				}
				file, err := os.OpenFile(args[1], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
				if err != nil {
					return err
				}
				count, err := site.Write(ctx, args[0], key, file)
				if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
					return errors.Join(err, os.Remove(args[1]))
				}
				fmt.Fprintf(command.OutOrStdout(), "Wrote %s to %s.\n", count, args[1])
				return nil
			})
		},
	}
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "restore FILE",
		Short:   "Copy a backup into a store that does not have its tenant",
		Long:    "Restores a tenant from a backup. The store and vault may be of a different kind." + backupHelp,
		Example: "  plangate restore plangate.age",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return withSite(command, settings.ReadSite, func(ctx context.Context, site backup.Site, passphrase string) error {
				key, err := age.NewScryptIdentity(passphrase)
				if err != nil {
					return err
				}
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				tenant, count, err := site.Restore(ctx, key, file)
				if err == nil {
					fmt.Fprintf(command.OutOrStdout(), "Restored %s of the tenant %s.\n", count, tenant)
				}
				return err
			})
		},
	}
}

// readExistingSite reads the settings, and refuses a data directory that does not exist. Opening the store would create
// an empty one there.
func readExistingSite(getenv func(string) string) (settings.Site, error) {
	config, err := settings.ReadSite(getenv)
	if config.DataDir == "" {
		return config, err
	}
	if _, statErr := os.Stat(config.DataDir); statErr != nil {
		err = errors.Join(err, fmt.Errorf("PLANGATE_DATA_DIR must name the service's data directory: %w", statErr))
	}
	return config, err
}

// withSite opens the service's store and vault, and calls do with them and with the backup's passphrase.
func withSite(
	command *cobra.Command, read func(getenv func(string) string) (settings.Site, error),
	do func(context.Context, backup.Site, string) error,
) error {
	ctx, stop := untilSignal(command.Context())
	defer stop()
	config, err := read(os.Getenv)
	passphrase := os.Getenv(passphraseSetting)
	if len(passphrase) < minPassphrase {
		err = errors.Join(err, fmt.Errorf("set %s to %d characters or more", passphraseSetting, minPassphrase))
	}
	if err != nil {
		return err
	}
	site, closeSite, err := app.OpenSite(config, app.Outside{})
	if err != nil {
		return err
	}
	return errors.Join(do(ctx, site, passphrase), closeSite())
}
