package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// SessionTask is the kind of task that removes a session when it has expired.
const SessionTask = "expire-session"

const (
	sessionCookie   = "plangate-session"
	sessionLifetime = 8 * time.Hour
)

// session is a sign-in. It is in the store, so any instance can serve it, any number of groups fit, and signing out
// ends it for every copy of the cookie. The store holds only the hash of the cookie's secret.
type session struct {
	Identity  access.Identity `json:"identity"`
	ExpiresAt time.Time       `json:"expires_at"`
}

func sessionsOf(tenant string) string { return store.Key(tenant, "sessions") }

func sessionRow(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// begin signs in an identity that has been verified.
func (v *visit) begin(identity access.Identity, next string) error {
	caller, err := v.Access.SignIn(v.ctx, identity)
	if err != nil {
		return err
	}
	secret, expires := rand.Text(), v.Now().Add(sessionLifetime)
	task := tasks.Task{At: expires, Kind: SessionTask, Tenant: caller.Tenant, Subject: sessionRow(secret)}
	if err := v.Queue.Add(v.ctx, task); err != nil {
		return fmt.Errorf("scheduling the end of a session: %w", err)
	}
	err = store.Save(v.ctx, v.Table, sessionsOf(caller.Tenant), task.Subject, session{caller.Identity, expires})
	if err != nil {
		return fmt.Errorf("storing a session: %w", err)
	}
	v.setCookie(sessionCookie, base64.RawURLEncoding.EncodeToString([]byte(caller.Tenant))+"."+secret, sessionLifetime)
	return v.redirect(local(next))
}

// sessionKey returns where the session that the cookie names would be.
func (v *visit) sessionKey() (partition, row string, ok bool) {
	encoded, secret, _ := strings.Cut(v.cookie(sessionCookie), ".")
	tenant, err := base64.RawURLEncoding.DecodeString(encoded)
	return sessionsOf(string(tenant)), sessionRow(secret), err == nil && len(tenant) > 0 && len(tenant) <= 64
}

// resume returns whoever is signed in, with the roles that they hold now. It counts the request against the rate limit
// before it reads the store.
func (v *visit) resume() (access.Caller, error) {
	signedOut := problem.New(problem.Unauthenticated, "unauthenticated", "Sign in.")
	partition, row, ok := v.sessionKey()
	if !ok {
		return access.Caller{}, signedOut
	}
	return v.Limiter.CountAndVerify("session "+partition+" "+row, func() (access.Caller, error) {
		stored, err := store.Load[session](v.ctx, v.Table, partition, row)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return access.Caller{}, signedOut
		case err != nil:
			return access.Caller{}, fmt.Errorf("reading a session: %w", err)
		case !v.Now().Before(stored.ExpiresAt):
			return access.Caller{}, signedOut
		default:
			return v.Access.Resolve(v.ctx, stored.Identity)
		}
	})
}

func signOut(v *visit) error {
	if partition, row, ok := v.sessionKey(); ok {
		if err := store.Remove(v.ctx, v.Table, partition, row); err != nil {
			return fmt.Errorf("ending a session: %w", err)
		}
	}
	v.setCookie(sessionCookie, "", -time.Second)
	return v.redirect(path("signin"))
}

// ExpireSession is the [tasks.Handler] of [SessionTask].
func (c *Console) ExpireSession(ctx context.Context, task tasks.Task) (time.Time, error) {
	return time.Time{}, store.Remove(ctx, c.Table, sessionsOf(task.Tenant), task.Subject)
}

func (c *Console) secure() bool { return strings.HasPrefix(c.URL, "https://") }

// cookieName has the prefix that keeps a sibling domain from setting the cookie.
func (c *Console) cookieName(name string) string {
	if c.secure() {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie is called at most once for a response, because the Functions host would join two into one header.
func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // It is Secure wherever the service has HTTPS.
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime / time.Second),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}
