// Package token keeps API tokens: people's own, and those of the service identities that automation uses.
package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	// Prefix starts every token, so that scanners and the service can tell one.
	Prefix = "plangate_"
	// ExpireTask is the kind of task that [Service.Expire] handles.
	ExpireTask = "expire-token"

	day         = 24 * time.Hour
	defaultDays = 30
	maxDays     = 366
	// lapse is how long a personal token works after its owner's last sign-in. Only a sign-in shows that the issuer
	// still knows the person, and in which groups.
	lapse = 30 * day
)

// Token is a token without its secret. Its name is its id.
type Token struct {
	catalog.Meta
	Description string         `json:"description"`
	Owner       evidence.Actor `json:"owner" doc:"The person or service identity that it acts as."`
	ExpiresAt   time.Time      `json:"expires_at"`
}

// New is a request for a token.
type New struct {
	Description string `json:"description" maxLength:"200" doc:"Where it is used."`
	Days        int    `json:"days,omitempty" minimum:"1" maximum:"366" doc:"How long it lasts; 30 if absent."`
	Service     string `json:"service_identity,omitempty" doc:"The service identity that it acts as, which takes an admin. It is your own if absent."`
}

// Created is a new token with its secret, which is shown this once.
type Created struct {
	Token
	Secret string `json:"token"`
}

// proof is what a token is checked against. It is in a row of its own, which no answer or evidence includes.
type proof struct {
	Hash      string          `json:"hash"`
	Identity  access.Identity `json:"identity"`
	ExpiresAt time.Time       `json:"expires_at"`
	// Service is the name of the service identity, if it is one's.
	Service string `json:"service,omitempty"`
}

func proofKey(id string) string { return store.Key("token-proof", id) }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Service keeps a tenant's tokens and service identities.
type Service struct {
	ledger     *evidence.Ledger
	queue      *tasks.Queue
	access     *access.Service
	tokens     catalog.Repository[Token, *Token]
	identities catalog.Repository[ServiceIdentity, *ServiceIdentity]
}

// NewService returns the service of the tokens in a ledger.
func NewService(ledger *evidence.Ledger, queue *tasks.Queue, users *access.Service) *Service {
	return &Service{
		ledger:     ledger,
		queue:      queue,
		access:     users,
		tokens:     catalog.NewRepository[Token](ledger, "token"),
		identities: catalog.NewRepository[ServiceIdentity](ledger, access.ServiceIdentityNoun),
	}
}

// Create makes a token. A token cannot make another, or a stolen one could be kept alive for ever.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Created, error) {
	if err := cmp.Or(caller.RequireMember(), request.check()); err != nil {
		return Created{}, err
	}
	if caller.ByToken || caller.Service && request.Service == "" {
		return Created{}, problem.New(problem.Forbidden, "sign_in_required",
			"A token is made by a person who has signed in. Use the console.")
	}
	p := proof{Identity: caller.Identity, Service: request.Service}
	if request.Service != "" {
		if err := caller.Require(access.Admin); err != nil {
			return Created{}, err
		}
		identity, err := s.identities.Get(ctx, caller.Tenant, request.Service)
		if err != nil {
			return Created{}, catalog.Referred("service_identity", err)
		}
		p.Identity = identity.in(caller.Tenant)
		p.Identity.TokenMaker = evidence.TokenMaker{ID: caller.Subject, Name: caller.Name}
	}
	id := store.NewID()
	text := Prefix + base64.RawURLEncoding.EncodeToString([]byte(caller.Tenant)) + "." + id + "." + rand.Text()
	p.Hash, p.ExpiresAt = hash(text), s.ledger.Now().Add(time.Duration(cmp.Or(request.Days, defaultDays))*day)
	if err := s.queue.Add(ctx, tasks.Task{At: p.ExpiresAt, Kind: ExpireTask, Tenant: caller.Tenant, Subject: id}); err != nil {
		return Created{}, err
	}
	owner := evidence.Actor{ID: p.Identity.Subject, Name: p.Identity.Name}
	token, err := s.tokens.CreateWith(ctx, caller.Change(id, catalog.AnyEdition),
		Token{Description: request.Description, Owner: owner, ExpiresAt: p.ExpiresAt},
		func(tx *evidence.Tx, _ *Token) error {
			tx.Put(proofKey(id), p)
			return nil
		})
	if err != nil {
		return Created{}, err
	}
	return Created{Token: token, Secret: text}, nil
}

func (n New) check() error {
	var faults problem.Fields
	if strings.TrimSpace(n.Description) == "" {
		faults.Add("description", "say where the token is used, so that you know which one to revoke")
	}
	if n.Days < 0 || n.Days > maxDays {
		faults.Add("days", "give a number from 1 to %d", maxDays)
	}
	return faults.Err()
}

// List returns the caller's own tokens, and for an admin everyone's.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Token], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Token]{}, err
	}
	return s.tokens.List(ctx, caller.Tenant, paging, func(t Token) bool { return t.heldBy(caller) })
}

func (t Token) heldBy(caller access.Caller) bool {
	return t.Owner.ID == caller.Subject || caller.Has(access.Admin)
}

// Delete revokes one of the caller's own tokens, and for an admin anyone's.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string, ifMatch catalog.Edition) error {
	change := caller.Change(id, ifMatch)
	change.Verb = "revoked"
	return s.remove(ctx, change, func(t Token) bool { return t.heldBy(caller) })
}

// Expire removes a token that has expired, and has not worked since. It is a [tasks.Handler].
func (s *Service) Expire(ctx context.Context, task tasks.Task) (time.Time, error) {
	change := catalog.Change{Tenant: task.Tenant, Actor: evidence.System(), Name: task.Subject, Verb: "expired"}
	if err := s.remove(ctx, change, func(Token) bool { return true }); !problem.Is(err, problem.NotFound) {
		return time.Time{}, err
	}
	return time.Time{}, nil
}

func (s *Service) remove(ctx context.Context, change catalog.Change, may func(Token) bool) error {
	_, err := s.tokens.Delete(ctx, change, func(tx *evidence.Tx, t Token) error {
		if !may(t) {
			return catalog.NotFound("token", t.Name)
		}
		return tx.Delete(ctx, proofKey(t.Name))
	})
	return err
}

// Caller returns whom a token acts as, with no more rights than its owner has now.
func (s *Service) Caller(ctx context.Context, text string) (access.Caller, error) {
	refuse := func(code, why string) (access.Caller, error) {
		return access.Caller{}, problem.New(problem.Unauthenticated, code, "%s", why)
	}
	encoded, rest, _ := strings.Cut(strings.TrimPrefix(text, Prefix), ".")
	id, _, _ := strings.Cut(rest, ".")
	tenant, _ := base64.RawURLEncoding.DecodeString(encoded)
	p, err := store.Load[proof](ctx, s.ledger.Table(), catalog.Partition(string(tenant)), proofKey(id))
	switch {
	case errors.Is(err, store.ErrNotFound),
		err == nil && subtle.ConstantTimeCompare([]byte(p.Hash), []byte(hash(text))) != 1:
		return refuse("token_unknown",
			"This token is not known: it was revoked, has expired or was not copied whole. Make a new one.")
	case err != nil:
		return access.Caller{}, err
	case !s.ledger.Now().Before(p.ExpiresAt):
		return refuse("token_expired", "This token has expired. Make a new one.")
	}
	if err := s.requireOwner(ctx, p); err != nil {
		return access.Caller{}, err
	}
	if p.Service != "" && p.Identity.TokenMaker.ID == "" {
		// A proof that was stored without its maker takes it from the token, which only its creation has written.
		token, err := s.tokens.Get(ctx, p.Identity.Tenant, id)
		if err != nil {
			return access.Caller{}, err
		}
		p.Identity.TokenMaker = evidence.TokenMaker{ID: token.UpdatedBy.ID, Name: token.UpdatedBy.Name}
	}
	caller, err := s.access.Resolve(ctx, p.Identity)
	caller.ByToken = true
	return caller, err
}

// requireOwner refuses a token whose service identity is gone, or whose person has not signed in lately.
func (s *Service) requireOwner(ctx context.Context, p proof) error {
	if p.Service != "" {
		identity, err := s.identities.Get(ctx, p.Identity.Tenant, p.Service)
		if problem.Is(err, problem.NotFound) || err == nil && identity.Subject != p.Identity.Subject {
			return problem.New(problem.Unauthenticated, "token_unknown", "The service identity of this token has been deleted.")
		}
		return err
	}
	person, err := s.access.Person(ctx, p.Identity.Tenant, p.Identity.Subject)
	if err == nil && s.ledger.Now().Sub(person.SignedInAt) >= lapse {
		return problem.New(problem.Unauthenticated, "token_lapsed",
			"This token rests because its owner has not signed in for %d days. Sign in to the console, and it works again.",
			lapse/day)
	}
	return err
}
