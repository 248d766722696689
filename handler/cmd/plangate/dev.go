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
			"The admin's token is PLANGATE_DEV_TOKEN, or is made and printed. The runner needs tofu or terraform on PATH.",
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
	var o dev.Options
	o.Dev, err = settings.ReadDev(os.Getenv, listen)
	if err != nil {
		return err
	}
	slog.SetDefault(slog.New(telemetry.Logs(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: o.LogLevel}))))
	given := !o.Token.IsZero()
	if !given {
		o.Token = secret.New(rand.Text())
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	o.Dir, err = filepath.Abs(data)
	if err != nil {
		return err
	}
	db, err := embedded.Open(filepath.Join(o.Dir, "store"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return err
	}
	o.URL, o.Store, o.Launch = "http://"+listener.Addr().String(), db.Store(), dev.ChildProcess(program, os.Environ())
	memory.LimitProcess()
	service, err := dev.New(ctx, o)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	greet(out, o, service, given)
	defer tick(ctx, service.App)()

	// The service outlives its runners, so that an interrupted run can still report.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	context.AfterFunc(ctx, func() {
		service.StopRunners()
		stopServing()
	})
	return service.Serve(serving, listener)
}

func greet(out io.Writer, o dev.Options, service *dev.Service, tokenGiven bool) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "IDENTITY\tTENANT\tBEARER TOKEN")
	for i, login := range service.Identities.List() {
		shown := login.Token.Reveal()
		if i == 0 && tokenGiven {
			shown = "$PLANGATE_DEV_TOKEN"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", login.Identity.Subject, login.Identity.Tenant, shown)
	}
	_ = table.Flush() // With nowhere to print, there is nowhere to say so either.
	fmt.Fprintf(out, "\nRunner %q with %s %s; environments dev, test and prod; data in %s\n",
		dev.RunnerName, o.Engines[0].Name, o.Engines[0].Version, o.Dir)
	fmt.Fprintf(out, "The console is at %s/ui/\n", o.URL)
	fmt.Fprintf(out, "Listening on %s\n", o.URL)
}
