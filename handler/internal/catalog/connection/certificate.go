package connection

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"

	"software.sslmate.com/src/go-pkcs12"
)

// OpenCertificate decodes a base64 PKCS#12 file. It exists because azidentity cannot read the files that OpenSSL 3
// writes. Its errors say how to fix the input, and never quote it.
func OpenCertificate(file, password string) (*rsa.PrivateKey, *x509.Certificate, error) {
	data, err := base64.StdEncoding.DecodeString(file)
	if err != nil {
		return nil, nil, errors.New("give the PKCS#12 (.pfx) file in base64, as `base64 -w0 FILE` prints it")
	}
	key, certificate, _, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, nil, errors.New("give the file's own password as client_certificate_password")
	}
	if key, ok := key.(*rsa.PrivateKey); ok && err == nil && key.PublicKey.Equal(certificate.PublicKey) {
		return key, certificate, nil
	}
	return nil, nil, errors.New("give a PKCS#12 (.pfx) file that holds a certificate and its own RSA key")
}
