package cloudtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"
)

// authority signs a certificate for whatever host is asked for.
type authority struct {
	key  *ecdsa.PrivateKey
	root *x509.Certificate
	pool *x509.CertPool
	file string
}

func newAuthority(t testing.TB) *authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	root := template("Offline cloud")
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	a := &authority{
		key: key, root: selfSign(t, root, key.Public(), key),
		pool: x509.NewCertPool(), file: filepath.Join(t.TempDir(), "roots.pem"),
	}
	a.pool.AddCert(a.root)
	require.NoError(t, os.WriteFile(a.file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw}), 0o600))
	return a
}

func (a *authority) issue(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	leaf := template(hello.ServerName)
	leaf.DNSNames = []string{hello.ServerName}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.root, a.key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.key}, err
}

// Certificate is what a principal can sign in with in place of a secret.
type Certificate struct {
	// PKCS12 is a .pfx file in base64, encrypted with Password as OpenSSL 3 would.
	PKCS12, Password string

	public *rsa.PublicKey
}

// NewCertificate makes a self-signed certificate with its key.
func NewCertificate(t testing.TB, password string) *Certificate {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	file, err := pkcs12.Modern.Encode(key, selfSign(t, template("principal"), key.Public(), key), nil, password)
	require.NoError(t, err)
	return &Certificate{PKCS12: base64.StdEncoding.EncodeToString(file), Password: password, public: &key.PublicKey}
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
}

func selfSign(t testing.TB, certificate *x509.Certificate, public, private any) *x509.Certificate {
	t.Helper()
	der, err := x509.CreateCertificate(rand.Reader, certificate, certificate, public, private)
	require.NoError(t, err)
	signed, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return signed
}
