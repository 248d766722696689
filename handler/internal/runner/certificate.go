package runner

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
)

// The environment variables that the backend reads to sign in with a certificate.
const (
	certificateVariable = "ARM_CLIENT_CERTIFICATE"
	passwordVariable    = "ARM_CLIENT_CERTIFICATE_PASSWORD" //nolint:gosec // It is a name.
)

func (r *run) stateCertificate() (*rsa.PrivateKey, *x509.Certificate, error) {
	env := r.credentials.Env
	key, certificate, err := connection.OpenCertificate(env[certificateVariable], env[passwordVariable])
	if err != nil {
		err = fmt.Errorf("the certificate of the state's Connection cannot be opened: rotate it, and %w", err)
	}
	return key, certificate, err
}

// repackCertificate encrypts the state's certificate again with the legacy PKCS #12 algorithm, which is the only one
// that the backend of OpenTofu 1.11 can read. The weaker encryption does no harm, because the file is only ever passed
// on together with its password.
func (r *run) repackCertificate() error {
	if r.credentials.Env[certificateVariable] == "" {
		return nil
	}
	key, certificate, err := r.stateCertificate()
	if err != nil {
		return err
	}
	file, err := pkcs12.LegacyDES.Encode(key, certificate, nil, r.credentials.Env[passwordVariable])
	if err != nil {
		return fmt.Errorf("repacking the certificate of the state's Connection: %w", err)
	}
	repacked := base64.StdEncoding.EncodeToString(file)
	r.credentials.Env[certificateVariable] = repacked
	r.credentials.Secrets = append(r.credentials.Secrets, repacked)
	return nil
}
