package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/adapter/store/embedded"
	"github.com/plangate/plangate/handler/internal/app/dev"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/app/telemetry"
	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

func devCommand() *cobra.Command {
	var listen, data string
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run the service on this machine, with no cloud account",
		Long: "Runs the service on the embedded store, with a local runner, local state and ready-made identities.\n" +
			"The admin's token is taken from PLANGATE_DEV_TOKEN. If that is not set, a token is generated and printed.\n" +
			"The runner needs tofu or terraform on PATH.",
		Example: "  plangate dev --listen 127.0.0.1:8080 --data .plangate",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(command.Context())
			defer stop()
			return runDev(ctx, listen, data, command.OutOrStdout())
		},
	}
	command.Flags().StringVar(&listen, "listen", settings.DefaultListen, "the loopback address to listen on")
	command.Flags().StringVar(&data, "data", ".plangate", "the directory for the store, state and run logs")
	return command
}

func runDev(ctx context.Context, listen, data string, out io.Writer) (err error) {
	var options dev.Options
	options.Dev, err = settings.ReadDev(os.Getenv, listen)
	if err != nil {
		return err
	}
	logs := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: options.LogLevel})
	slog.SetDefault(slog.New(telemetry.Logs(logs)))
	tokenGiven := !options.Token.IsZero()
	if !tokenGiven {
		options.Token = secret.New(rand.Text())
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	options.Dir, err = filepath.Abs(data)
	if err != nil {
		return err
	}
	db, err := embedded.Open(filepath.Join(options.Dir, "store"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return err
	}
	options.URL = "http://" + listener.Addr().String()
	options.Store = db.Store()
	options.Launch = dev.ChildProcess(program, os.Environ())
	memory.LimitProcess()
	service, err := dev.New(ctx, options)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	printWelcome(out, options, service, tokenGiven)
	stopTimers := startTimers(ctx, service.App)
	defer stopTimers()

	// The service stops only after its runners have, so that an interrupted run can still report its result.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	context.AfterFunc(ctx, func() {
		service.StopRunners()
		stopServing()
	})
	return service.Serve(serving, listener)
}

func printWelcome(out io.Writer, options dev.Options, service *dev.Service, tokenGiven bool) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "IDENTITY\tTENANT\tBEARER TOKEN")
	for i, login := range service.Identities.List() {
		shown := login.Token.Reveal()
		if i == 0 && tokenGiven {
			shown = "$PLANGATE_DEV_TOKEN"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", login.Identity.Subject, login.Identity.Tenant, shown)
	}
	_ = table.Flush() // If printing fails, the error could not be printed either.
	fmt.Fprintf(out, "\nRunner %q with %s %s; environments dev, test and prod; data in %s\n",
		dev.RunnerName, options.Engines[0].Name, options.Engines[0].Version, options.Dir)
	fmt.Fprintf(out, "The console is at %s/ui/\n", options.URL)
	fmt.Fprintf(out, "Listening on %s\n", options.URL)
}
