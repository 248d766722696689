package connection

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// Service keeps a tenant's connections. Admins change them; others see those that they may use.
type Service struct {
	// Warn hears of a change of settings, which makes the caller an author.
	Warn access.Warning[string]

	queue  *tasks.Queue
	ledger *evidence.Ledger
	shelf  catalog.Repository[Connection, *Connection]
	vault  secret.Vault
	users  catalog.Users
}

// NewService returns the service of the connections in a ledger, with their secrets in a vault.
func NewService(ledger *evidence.Ledger, vault secret.Vault, queue *tasks.Queue, users catalog.Users) *Service {
	return &Service{
		ledger: ledger, shelf: catalog.NewRepository[Connection](ledger, Noun), vault: vault, queue: queue, users: users,
	}
}

// New is a request for a connection.
type New struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind" enum:"env,azure,aws,google,github,azure-devops,git"`
	Policy
	Material
}

// version is the stored form of one version. It is in a row of its own, which no answer or evidence includes.
type version struct {
	Number   int               `json:"number"`
	Settings map[string]string `json:"settings,omitempty"`
	Secrets  secret.Ref        `json:"secrets"`
	Change   *Change           `json:"change,omitempty"`
}

func versionKey(id string, number int) string {
	return versionPrefix(id) + store.Ascending(int64(number))
}

func versionPrefix(id string) string { return store.Prefix("connection-version", id) }

// Create stores the first version of a connection.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Connection, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Connection{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	request.Policy.check(request.Kind, &faults)
	request.checkRemovals(nil, &faults)
	material := request.tidy(request.Kind)
	material.check(request.Kind, &faults)
	if err := faults.Err(); err != nil {
		return Connection{}, err
	}
	staged := s.begin(caller.Tenant)
	defer staged.Close(ctx)
	start := Connection{ID: store.NewID(), Kind: request.Kind, Policy: request.Policy}
	return s.dated(s.shelf.CreateWith(ctx, caller.Change(request.Name, catalog.AnyEdition), start,
		func(tx *evidence.Tx, c *Connection) error {
			first, err := seal(ctx, staged, tx, material)
			first.Number = c.adopt(material)
			tx.Put(versionKey(c.ID, first.Number), first)
			return err
		}))
}

// Rotate adds a version, which keeps what the request leaves out. Operations in flight keep the version that they
// pinned.
func (s *Service) Rotate(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, request Material,
) (Connection, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Connection{}, err
	}
	staged := s.begin(caller.Tenant)
	defer staged.Close(ctx)
	change := caller.Change(name, ifMatch)
	change.Verb = "rotated"
	var (
		material Material
		basis    Pin
	)
	return s.dated(s.shelf.Update(ctx, change, func(tx *evidence.Tx, c *Connection) error {
		if current := *c; current.Pin() != basis {
			// The secrets that the request leaves out come from the vault.
			return store.Prerequisite(func() (err error) {
				basis = current.Pin()
				material, err = s.nextMaterial(ctx, caller.Tenant, current, request)
				return err
			})
		}
		next, err := seal(ctx, staged, tx, material)
		if err != nil {
			return err
		}
		before := *c
		next.Number = c.adopt(material)
		next.Change = c.noteChange(before, caller.Actor())
		if next.Change != nil {
			if err := s.Warn.Of(ctx, caller, name); err != nil {
				return err
			}
		}
		tx.Put(versionKey(c.ID, next.Number), next)
		return nil
	}))
}

// Update replaces a connection's policy.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, policy Policy,
) (Connection, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Connection{}, err
	}
	return s.dated(s.shelf.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, c *Connection) error {
		var faults problem.Fields
		policy.check(c.Kind, &faults)
		c.Policy = policy
		return faults.Err()
	}))
}

// Get returns a connection.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Connection, error) {
	return s.dated(access.GetGuarded(ctx, caller, s.shelf, name))
}

// List returns the connections that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Connection], error) {
	page, err := access.ListGuarded(ctx, caller, s.shelf, paging)
	return store.MapPage(page, func(c Connection) Connection { return c.at(s.ledger.Now()) }), err
}

// Lookup returns a connection to another service, which has checked the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Connection, error) {
	return s.dated(s.shelf.Get(ctx, tenant, name))
}

// Open returns a pinned version with its secrets. The caller decides whether a disabled connection will do.
func (s *Service) Open(ctx context.Context, tenant string, pin Pin) (Credential, error) {
	c, err := s.Lookup(ctx, tenant, pin.Name)
	if err != nil {
		return Credential{}, err
	}
	if c.ID != pin.ID {
		return Credential{}, catalog.NotFound(Noun, pin.Name)
	}
	return s.open(ctx, tenant, c, pin.Version)
}

// OpenCurrent returns the current version of an enabled connection with its secrets, for the service's own calls.
func (s *Service) OpenCurrent(ctx context.Context, tenant, name string) (Credential, error) {
	c, err := s.Lookup(ctx, tenant, name)
	if err == nil {
		err = c.enabled()
	}
	if err != nil {
		return Credential{}, err
	}
	return s.open(ctx, tenant, c, c.Version)
}

func (s *Service) open(ctx context.Context, tenant string, c Connection, number int) (Credential, error) {
	v, err := store.Load[version](ctx, s.ledger.Table(), catalog.Partition(tenant), versionKey(c.ID, number))
	if err != nil {
		return Credential{}, fmt.Errorf("reading version %d of the connection %q: %w", number, c.Name, err)
	}
	sealed, err := s.vault.Get(ctx, tenant, v.Secrets)
	if err != nil {
		return Credential{}, fmt.Errorf("reading the secrets of the connection %q: %w", c.Name, err)
	}
	credential := Credential{Connection: c}
	credential.Version, credential.Settings = number, v.Settings
	if json.Unmarshal([]byte(sealed.Reveal()), &credential.Secrets) != nil {
		// The decoder's error could quote the secret.
		return Credential{}, fmt.Errorf("the secrets of the connection %q are not in the expected form", c.Name)
	}
	credential.SecretNames = slices.Sorted(maps.Keys(credential.Secrets))
	return credential, nil
}

func (s *Service) begin(tenant string) *staging.Change {
	return staging.New(s.ledger, s.vault).Begin(tenant, catalog.Partition(tenant))
}

func seal(ctx context.Context, staged *staging.Change, tx *evidence.Tx, material Material) (version, error) {
	plain := make(map[string]string, len(material.Secrets))
	for name, value := range material.Secrets {
		plain[name] = value.Reveal()
	}
	data, err := json.Marshal(plain)
	if err != nil {
		return version{}, fmt.Errorf("encoding secrets: %w", err)
	}
	if len(data) > secret.MaxSize {
		return version{}, problem.InField("secrets",
			"together these take more than %d KiB; split them over several connections", secret.MaxSize>>10)
	}
	refs, err := staged.Stage(ctx, tx.Tx, map[string]secret.Value{Noun: secret.New(string(data))})
	return version{Settings: material.Settings, Secrets: refs[Noun]}, err
}

func (s *Service) dated(c Connection, err error) (Connection, error) {
	return c.at(s.ledger.Now()), err
}

// adopt makes material the connection's next version, and returns its number.
func (c *Connection) adopt(material Material) int {
	c.Version++
	c.Settings, c.ExpiresAt = material.Settings, material.ExpiresAt
	c.SecretNames = slices.Sorted(maps.Keys(material.Secrets))
	return c.Version
}
