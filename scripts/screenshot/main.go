// Command screenshot retakes the README's picture: the plan review in the sample tenant of bin/plangate dev.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/e2e/console/browser"
)

const picture = "docs/images/plan-review.png"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
	fmt.Println("Wrote", picture)
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "plangate-screenshot")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	address, err := freeAddress(ctx)
	if err != nil {
		return err
	}
	service := exec.CommandContext(ctx, "bin/plangate", "dev", "--listen", address, "--data", dir)
	service.Stderr = os.Stderr
	if err := service.Start(); err != nil {
		return fmt.Errorf("run this with `make screenshot`: %w", err)
	}
	err = capture(ctx, "http://"+address)
	return errors.Join(err, service.Process.Signal(os.Interrupt), service.Wait())
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func capture(ctx context.Context, url string) error {
	page, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	defer page.Close()
	// The service may not be listening yet.
	open := func() (struct{}, error) { return struct{}{}, page.Open(url) }
	delay := backoff.NewConstantBackOff(100 * time.Millisecond)
	if _, err := backoff.Retry(ctx, open, backoff.WithBackOff(delay)); err != nil {
		return err
	}
	for _, label := range []string{"Explore the sample", "billing-prod", "Review the plan"} {
		if err := page.Press(label); err != nil {
			return err
		}
	}
	if err := errors.Join(page.See("Forces replacement"), page.Look(1440, 1000, 1.5, false)); err != nil {
		return err
	}
	png, err := page.Screenshot(false)
	if err != nil {
		return err
	}
	return os.WriteFile(picture, png, 0o600)
}
