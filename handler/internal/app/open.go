package app

import (
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/adapter/store/embedded"
	"github.com/plangate/plangate/handler/internal/adapter/vault/keyvault"
	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/workflow/backup"
)

// Open returns the service that the settings of plangate serve describe.
func Open(ctx context.Context, s settings.Serve, outside Outside) (a *App, err error) {
	parts := Parts{Common: s.Common, URL: s.URL, StatelessOnly: s.StatelessOnly, Outside: outside.complete()}
	closeStore, err := parts.openStore(s.Site)
	if err != nil {
		return nil, err
	}
	if !s.StatelessOnly {
		s.Auth.Client = parts.client()
		s.Auth.Now = parts.Now
		parts.Auth = s.Auth
		parts.Authenticator, err = auth.New(s.Auth)
		err = errors.Join(err, parts.openVault(s.Site))
	}
	if err == nil {
		a, err = New(ctx, parts)
	}
	if err != nil {
		return nil, errors.Join(err, closeStore())
	}
	a.closers = slices.Insert(a.closers, 0, closeStore)
	if s.Hosted {
		a.mountTimer()
	}
	return a, nil
}

// OpenSite opens only the store and the vault, as backups need. It also returns a function that closes them.
func OpenSite(s settings.Site, outside Outside) (backup.Site, func() error, error) {
	p := Parts{Outside: outside.complete()}
	closeStore, err := p.openStore(s)
	if err != nil {
		return backup.Site{}, nil, err
	}
	if err := p.openVault(s); err != nil {
		return backup.Site{}, nil, errors.Join(err, closeStore())
	}
	vault := backup.NewVault(p.Vault, p.Store.Table)
	return backup.Site{Store: p.Store, Vault: vault, Ledger: evidence.NewLedger(p.Store.Table, p.Now)}, closeStore, nil
}

func (p *Parts) openVault(s settings.Site) (err error) {
	if s.KeyVault != "" {
		p.Vault, err = keyvault.New(s.KeyVault, p.Identity, p.client())
	} else {
		p.Vault, err = local.New(p.Store.Blobs, s.VaultKey)
	}
	return err
}

func (p *Parts) openStore(s settings.Site) (closeStore func() error, err error) {
	p.Identity, err = s.Storage.NewCredential(p.client())
	if err != nil {
		return nil, err
	}
	if s.DataDir == "" {
		p.Store, err = azure.Open(s.Storage,
			azure.Options{Name: s.StorageName, Transport: p.client(), Credential: p.Identity})
		return func() error { return nil }, err
	}
	db, err := embedded.Open(s.DataDir)
	if err != nil {
		return nil, err
	}
	p.Store = db.Store()
	return db.Close, nil
}
