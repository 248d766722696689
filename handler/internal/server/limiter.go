package server

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

const (
	// burstSeconds is how many seconds' worth of requests a caller may make at once.
	burstSeconds = 10
	// maxTracked is the number of entries in each of a limiter's caches. A full cache drops its least recently used entry.
	maxTracked = 50_000
)

// callerID names a person or a service identity.
type callerID struct{ tenant, subject string }

// credentialHash stands for an API token or a session cookie, so that the limiter holds no secret.
type credentialHash [sha256.Size]byte

// Limiter limits the rate of each caller's requests, so that one runaway script cannot use up the throughput of the
// storage account. It counts a request before the store is read, so a refused request costs no storage call.
//
// A caller has one allowance, which all their tokens and console sessions share. Each instance counts by itself. That
// is enough, because more instances are started only when the load comes from many callers.
type Limiter struct {
	perSecond int

	mu sync.Mutex
	// allowances and owners get an entry only after a credential has been verified, so a stranger cannot fill them.
	allowances *simplelru.LRU[callerID, *rate.Limiter]
	owners     *simplelru.LRU[credentialHash, callerID]
	// unverified holds an allowance for each credential whose owner is not known. Anyone can fill this cache with
	// made-up tokens, which does not affect the other two.
	unverified *simplelru.LRU[credentialHash, *rate.Limiter]
}

// NewLimiter returns a limiter that allows each caller a number of requests a second. Zero means no limit.
func NewLimiter(perSecond int) *Limiter {
	return &Limiter{
		perSecond:  perSecond,
		allowances: newCache[callerID, *rate.Limiter](),
		owners:     newCache[credentialHash, callerID](),
		unverified: newCache[credentialHash, *rate.Limiter](),
	}
}

func newCache[K comparable, V any]() *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](maxTracked, nil) // It fails only if the size is not positive.
	return cache
}

// Count counts a request by an identity that was verified without the store, as an OIDC token's is. It returns a
// refusal if the identity is past the limit.
func (l *Limiter) Count(identity access.Identity) error {
	if l.perSecond == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return take(l.allowances, callerID{identity.Tenant, identity.Subject}, l.perSecond)
}

// CountAndVerify counts a request whose credential only the store can verify, which is an API token or a session. If
// the request is within the limit, it calls verify and returns the result.
//
// The limiter learns a credential's owner from the first request that carries it. That one request is therefore
// verified even if the owner is already past the limit.
func (l *Limiter) CountAndVerify(credential string, verify func() (access.Caller, error)) (access.Caller, error) {
	if l.perSecond == 0 {
		return verify()
	}
	hash := credentialHash(sha256.Sum256([]byte(credential)))
	ownerWasCounted, err := l.countCredential(hash)
	if err != nil {
		return access.Caller{}, err
	}
	caller, err := verify()
	if problem.Is(err, problem.Unauthenticated) {
		// Otherwise whoever holds a revoked token could go on using up its owner's allowance.
		l.forgetOwner(hash)
	}
	if err != nil || ownerWasCounted {
		return caller, err
	}
	l.rememberOwner(hash, caller.Identity)
	if err := l.Count(caller.Identity); err != nil {
		return access.Caller{}, err
	}
	return caller, nil
}

// countCredential counts a request against the credential's owner if the owner is known, and otherwise against the
// credential itself.
func (l *Limiter) countCredential(hash credentialHash) (ownerIsKnown bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if owner, known := l.owners.Get(hash); known {
		return true, take(l.allowances, owner, l.perSecond)
	}
	return false, take(l.unverified, hash, l.perSecond)
}

func (l *Limiter) rememberOwner(hash credentialHash, owner access.Identity) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owners.Add(hash, callerID{owner.Tenant, owner.Subject})
	l.unverified.Remove(hash)
}

func (l *Limiter) forgetOwner(hash credentialHash) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owners.Remove(hash)
}

// take takes one request from the allowance of a key, and returns a refusal if the allowance is used up.
func take[K comparable](allowances *simplelru.LRU[K, *rate.Limiter], key K, perSecond int) error {
	allowance, found := allowances.Get(key)
	if !found {
		allowance = rate.NewLimiter(rate.Limit(perSecond), perSecond*burstSeconds)
		allowances.Add(key, allowance)
	}
	if allowance.Allow() {
		return nil
	}
	refusal := problem.New(problem.Busy, "rate_limited",
		"A caller may make %d requests a second. Wait a moment, and slow down.", perSecond)
	refusal.RetryAfter = time.Second
	return refusal
}
