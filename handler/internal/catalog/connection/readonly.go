package connection

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// This file keeps a read-only connection apart from the connections that can write. Plangate cannot see what a cloud
// allows an identity, so it takes an admin's word for that, and checks that the identities differ.

const readOnlyField = "read_only_connection"

var (
	// identitySettings are the settings that name who a connection signs in as.
	identitySettings = map[Kind][]string{Azure: {"client_id", "service_connection_id"}, Google: {"client_email"}}
	// placeSettings are the settings that say where a connection's providers work.
	placeSettings = map[Kind][]string{Azure: {"tenant_id", "subscription_id"}, AWS: {"account_id"}, Google: {"project"}}
)

// SignsInAsRunner reports whether a run could sign in as the connection without being given anything secret.
func (c Connection) SignsInAsRunner() bool {
	return len(c.SecretNames) == 0 || c.Kind == Azure && c.Settings["service_connection_id"] != ""
}

// RequireSamePlace refuses a read-only connection whose plans would be of another subscription, account or project.
func (c Connection) RequireSamePlace(readOnly Connection) error {
	for _, name := range placeSettings[c.Kind] {
		if !strings.EqualFold(c.Settings[name], readOnly.Settings[name]) {
			return problem.New(problem.Conflict, "read_only_elsewhere", "The connection %q and its read-only connection "+
				"%q differ in %s, so their plans would too. Give them the same.", c.Name, readOnly.Name, name)
		}
	}
	return nil
}

func (p Policy) checkReadOnly(kind Kind, faults *problem.Fields) {
	if p.ReadOnlyConnection != "" {
		catalog.CheckName(readOnlyField, p.ReadOnlyConnection, faults)
	}
	switch {
	case p.ReadOnly && p.ReadOnlyConnection != "":
		faults.Add(readOnlyField, "a connection that is read-only itself needs no other; leave one of the two out")
	case p.ReadOnly && !kind.ForEngine():
		faults.Add("read_only", "no run is given a connection of kind %s; leave this out", kind)
	case p.ReadOnlyConnection != "" && !kind.ForEngine():
		faults.Add(readOnlyField, "no run is given a connection of kind %s; leave this out", kind)
	}
}

// checkLink checks the read-only connection that c is about to name.
func (s *Service) checkLink(ctx context.Context, tenant string, c Connection) error {
	switch c.ReadOnlyConnection {
	case "":
		return nil
	case c.Name:
		return problem.InField(readOnlyField, "name another connection, whose identity can only read")
	}
	readOnly, err := s.repository.Get(ctx, tenant, c.ReadOnlyConnection)
	switch {
	case err != nil:
		return catalog.AsFieldError(readOnlyField, err)
	case readOnly.Kind != c.Kind:
		return problem.InField(readOnlyField, "%q is of kind %s; name one of kind %s", readOnly.Name, readOnly.Kind, c.Kind)
	}
	if err := c.RequireSamePlace(readOnly); err != nil {
		return problem.InField(readOnlyField, "%s", err)
	}
	return nil
}

// pair is a connection that can write, and one that must not be able to.
type pair struct{ writer, reader Connection }

func (p pair) refuse(shared string) error {
	return problem.New(problem.Conflict, "identity_shared", "The connection %q has to be read-only, and would have "+
		"the same %s as %q, which can write. Give it an identity of its own.", p.reader.Name, shared, p.writer.Name)
}

// pairsOf returns each pair that a connection would be part of once it is saved. A read-only connection is paired with
// every connection that has one, because a run that holds it must not be able to act as any of them.
func (s *Service) pairsOf(ctx context.Context, tenant string, saved Connection) ([]pair, error) {
	if !saved.Kind.ForEngine() {
		return nil, nil
	}
	all, err := s.repository.All(ctx, tenant)
	all = slices.DeleteFunc(all, func(c Connection) bool { return c.Name == saved.Name || c.Kind != saved.Kind })
	all = append(all, saved)
	var pairs []pair
	for _, reader := range all {
		namesIt := func(c Connection) bool { return c.ReadOnlyConnection == reader.Name }
		if !reader.ReadOnly && !slices.ContainsFunc(all, namesIt) {
			continue
		}
		for _, writer := range all {
			if writer.ReadOnlyConnection != "" {
				pairs = append(pairs, pair{writer, reader})
			}
		}
	}
	// Naming a connection as read-only also changes the pairs in which that one is the reader.
	return slices.DeleteFunc(pairs, func(p pair) bool {
		return p.writer.Name != saved.Name && p.reader.Name != saved.Name && p.reader.Name != saved.ReadOnlyConnection
	}), err
}

// separation is the check, during one request, that saving a connection gives no read-only connection the identity of
// one that can write. It outlasts the attempts of the request's transaction.
type separation struct {
	*Service
	tenant  string
	secrets map[Pin]map[string]secret.Value
}

func (s *Service) newSeparation(tenant string) separation {
	return separation{s, tenant, map[Pin]map[string]secret.Value{}}
}

// check runs inside the transaction that saves a connection. Material is that of its new version, if it gets one.
func (s separation) check(ctx context.Context, saved Connection, material *Material) error {
	if material != nil {
		// Another request may take this version's number, so its secrets are not kept for a later attempt.
		s.secrets[saved.Pin()] = material.Secrets
		defer delete(s.secrets, saved.Pin())
	}
	pairs, err := s.pairsOf(ctx, s.tenant, saved)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		if err := s.checkPair(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (s separation) checkPair(ctx context.Context, p pair) error {
	if p.reader.Name == p.writer.Name {
		return problem.InField(readOnlyField, "%q cannot both be a read-only connection and have one", p.reader.Name)
	}
	kind := p.reader.Kind
	for _, name := range identitySettings[kind] {
		if value := p.reader.Settings[name]; value != "" && strings.EqualFold(value, p.writer.Settings[name]) {
			return p.refuse(name)
		}
	}
	if identitySettings[kind] != nil {
		return nil
	}
	// The other kinds keep their identity among their secrets, which cannot be read inside a transaction.
	for _, c := range []Connection{p.writer, p.reader} {
		if _, isRead := s.secrets[c.Pin()]; !isRead {
			return store.Prerequisite(func() error {
				credential, err := s.open(ctx, s.tenant, c, c.Version)
				s.secrets[c.Pin()] = credential.Secrets
				return err
			})
		}
	}
	writes, reads := s.secrets[p.writer.Pin()], s.secrets[p.reader.Pin()]
	equal := func(a, b secret.Value) bool { return a.Reveal() == b.Reveal() }
	switch {
	case kind == AWS && equal(writes["access_key_id"], reads["access_key_id"]):
		return p.refuse("access_key_id")
	case len(writes) > 0 && maps.EqualFunc(writes, reads, equal):
		return p.refuse("secrets")
	case len(writes)+len(reads) == 0 && maps.Equal(p.writer.Settings, p.reader.Settings):
		return p.refuse("settings")
	}
	return nil
}

// UsersOf lists the connections whose read-only connection has a name.
func (s *Service) UsersOf(ctx context.Context, tenant, name string) ([]string, error) {
	return s.repository.Naming(ctx, tenant, func(c Connection) bool { return c.ReadOnlyConnection == name })
}
