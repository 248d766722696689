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

// storedSession is one sign-in to the console. It is kept in the store and not in the cookie for three reasons: any
// instance can serve it, it can hold any number of groups, and signing out ends it for every copy of the cookie. The
// store has only a hash of the cookie's secret.
type storedSession struct {
	Identity  access.Identity `json:"identity"`
	ExpiresAt time.Time       `json:"expires_at"`
}

func sessionsOf(tenant string) string { return store.Key(tenant, "sessions") }

func sessionRow(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// startSession signs in an identity that has been verified, and redirects to the page in next.
func (req *pageRequest) startSession(identity access.Identity, next string) error {
	caller, err := req.Access.SignIn(req.ctx, identity)
	if err != nil {
		return err
	}
	secret := rand.Text()
	expires := req.Now().Add(sessionLifetime)
	task := tasks.Task{At: expires, Kind: SessionTask, Tenant: caller.Tenant, Subject: sessionRow(secret)}
	if err := req.Queue.Add(req.ctx, task); err != nil {
		return fmt.Errorf("scheduling the end of a session: %w", err)
	}
	err = store.Save(req.ctx, req.Table, sessionsOf(caller.Tenant), task.Subject, storedSession{caller.Identity, expires})
	if err != nil {
		return fmt.Errorf("storing a session: %w", err)
	}
	req.setCookie(sessionCookie, base64.RawURLEncoding.EncodeToString([]byte(caller.Tenant))+"."+secret, sessionLifetime)
	return req.redirect(consoleURL(next))
}

// sessionKey returns the partition and row of the session that the cookie names. The session may not exist.
func (req *pageRequest) sessionKey() (partition, row string, ok bool) {
	encoded, secret, _ := strings.Cut(req.cookie(sessionCookie), ".")
	tenant, err := base64.RawURLEncoding.DecodeString(encoded)
	return sessionsOf(string(tenant)), sessionRow(secret), err == nil && len(tenant) > 0 && len(tenant) <= 64
}

// resumeSession returns the user who is signed in, with the roles that they hold now. It counts the request against the
// rate limit before it reads the store.
func (req *pageRequest) resumeSession() (access.Caller, error) {
	signedOut := problem.New(problem.Unauthenticated, "unauthenticated", "Sign in.")
	partition, row, ok := req.sessionKey()
	if !ok {
		return access.Caller{}, signedOut
	}
	return req.Limiter.CountAndVerify("session "+partition+" "+row, func() (access.Caller, error) {
		stored, err := store.Load[storedSession](req.ctx, req.Table, partition, row)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return access.Caller{}, signedOut
		case err != nil:
			return access.Caller{}, fmt.Errorf("reading a session: %w", err)
		case !req.Now().Before(stored.ExpiresAt):
			return access.Caller{}, signedOut
		default:
			return req.Access.Resolve(req.ctx, stored.Identity)
		}
	})
}

func signOut(req *pageRequest) error {
	if partition, row, ok := req.sessionKey(); ok {
		if err := store.Remove(req.ctx, req.Table, partition, row); err != nil {
			return fmt.Errorf("ending a session: %w", err)
		}
	}
	req.setCookie(sessionCookie, "", -time.Second)
	return req.redirect(path("signin"))
}

// ExpireSession is the [tasks.Handler] of [SessionTask].
func (c *Console) ExpireSession(ctx context.Context, task tasks.Task) (time.Time, error) {
	return time.Time{}, store.Remove(ctx, c.Table, sessionsOf(task.Tenant), task.Subject)
}

func (c *Console) secure() bool { return strings.HasPrefix(c.URL, "https://") }

// cookieName adds the __Host- prefix under HTTPS, which stops a sibling domain from setting the cookie.
func (c *Console) cookieName(name string) string {
	if c.secure() {
		return "__Host-" + name
	}
	return name
}

func (req *pageRequest) cookie(name string) string {
	cookie, err := req.r.Cookie(req.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie must be called at most once for a response, because the Functions host would join two cookies into one
// header.
func (req *pageRequest) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(req.w, &http.Cookie{ //nolint:gosec // It is Secure wherever the service has HTTPS.
		Name: req.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime / time.Second),
		HttpOnly: true, Secure: req.secure(), SameSite: http.SameSiteLaxMode,
	})
}
