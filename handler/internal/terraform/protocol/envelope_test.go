package protocol

import (
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

var (
	sharedKey = sync.OnceValues(NewKey)
	noon      = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	granted   = Grant{SavedPlan: "abc"}
)

func sealedGrant(t testing.TB) (*PrivateKey, string) {
	t.Helper()
	key, err := sharedKey()
	require.NoError(t, err)
	envelope, err := Seal(key.Public(), "op", PurposeGrant, noon.Add(MaxEnvelopeLife), granted)
	require.NoError(t, err)
	return key, envelope
}

func TestAnEnvelopeOpensOnlyForItsOperationPurposeAndTime(t *testing.T) {
	key, envelope := sealedGrant(t)
	for _, c := range []struct {
		handle  string
		purpose Purpose
		after   time.Duration
		refusal string
	}{
		{"op", PurposeGrant, -clockSkew, ""},
		{"op", PurposeGrant, MaxEnvelopeLife + clockSkew, ""},
		{"op", PurposeGrant, -clockSkew - time.Second, "more than 10 minutes away"},
		{"op", PurposeGrant, MaxEnvelopeLife + clockSkew + time.Second, "expired"},
		{"other", PurposeGrant, 0, "another operation"},
		{"op", PurposeInput, 0, "another purpose"},
	} {
		var got Grant
		err := key.Open(envelope, c.handle, c.purpose, noon.Add(c.after), &got)
		if c.refusal == "" {
			require.NoError(t, err)
			assert.Equal(t, granted, got)
		} else {
			require.ErrorContains(t, err, c.refusal)
			assert.Zero(t, got)
		}
	}
}

func TestAnEnvelopeAlteredInAnyPartIsRefused(t *testing.T) {
	key, envelope := sealedGrant(t)
	for i := range 5 {
		parts := strings.Split(envelope, ".")
		part, err := base64.RawURLEncoding.DecodeString(parts[i])
		require.NoError(t, err)
		if i == 0 {
			part = append(part, ' ')
		} else {
			part[0] ^= 1
		}
		parts[i] = base64.RawURLEncoding.EncodeToString(part)
		require.ErrorContains(t, key.Open(strings.Join(parts, "."), "op", PurposeGrant, noon, new(Grant)), "altered")
	}
}

func TestAnEnvelopeInAnotherFormatIsRefused(t *testing.T) {
	key, _ := sealedGrant(t)
	mine, exp := key.Public().Thumbprint(), noon.Unix()
	for _, c := range []struct {
		alg     jose.KeyAlgorithm
		enc     jose.ContentEncryption
		zip     jose.CompressionAlgorithm
		kid     string
		exp     any
		refusal string
	}{
		{jose.RSA_OAEP, jose.A256GCM, jose.NONE, mine, exp, "RSA-OAEP-256"},
		{jose.RSA_OAEP_256, jose.A128GCM, jose.NONE, mine, exp, "A256GCM"},
		{jose.RSA_OAEP_256, jose.A256GCM, jose.DEFLATE, mine, exp, "compressed"},
		{jose.RSA_OAEP_256, jose.A256GCM, jose.NONE, "other", exp, "another key"},
		{jose.RSA_OAEP_256, jose.A256GCM, jose.NONE, mine, "soon", "no expiry"},
	} {
		options := (&jose.EncrypterOptions{Compression: c.zip}).
			WithHeader(headerOperation, "op").WithHeader(headerPurpose, PurposeGrant).WithHeader(headerExpiry, c.exp)
		recipient := jose.Recipient{Algorithm: c.alg, Key: key.public.rsa, KeyID: c.kid}
		encrypter, err := jose.NewEncrypter(c.enc, recipient, options)
		require.NoError(t, err)
		sealed, err := encrypter.Encrypt([]byte("{}"))
		require.NoError(t, err)
		envelope, err := sealed.CompactSerialize()
		require.NoError(t, err)
		require.ErrorContains(t, key.Open(envelope, "op", PurposeGrant, noon, new(Grant)), c.refusal)
	}
}

func TestOnlyAStrongPublicRSAKeyIsAccepted(t *testing.T) {
	key, _ := sealedGrant(t)
	odd := func(bits int) *big.Int { return new(big.Int).SetBit(big.NewInt(1), bits-1, 1) }
	for name, bad := range map[string]any{
		"private":      key.rsa,
		"short":        &rsa.PublicKey{N: odd(3071), E: 65537},
		"long":         &rsa.PublicKey{N: odd(8193), E: 65537},
		"exponent one": &rsa.PublicKey{N: odd(3072), E: 1},
		"even modulus": &rsa.PublicKey{N: new(big.Int).Lsh(odd(3072), 1), E: 65537},
		"symmetric":    make([]byte, 32),
		"not RSA":      ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public(),
	} {
		jwk, err := json.Marshal(jose.JSONWebKey{Key: bad})
		require.NoError(t, err)
		_, err = ParseKey(jwk)
		assert.True(t, problem.Is(err, problem.Invalid), "%s: %v", name, err)
	}
	for _, bad := range []string{"", "null", "{}", "[]", `{"kty":"RSA"}`} {
		_, err := ParseKey(json.RawMessage(bad))
		assert.True(t, problem.Is(err, problem.Invalid), "%s: %v", bad, err)
	}
}

func TestAPublicKeySurvivesBeingStored(t *testing.T) {
	key, _ := sealedGrant(t)
	want := []PublicKey{key.Public(), {}}
	stored, err := json.Marshal(want)
	require.NoError(t, err)
	var got []PublicKey
	require.NoError(t, json.Unmarshal(stored, &got))
	assert.Equal(t, want, got)
}

func TestCredentialsCannotChangeHowTheEngineRuns(t *testing.T) {
	for _, name := range []string{
		"TF_CLI_ARGS", "TF_CLI_ARGS_apply", "TF_LOG", "tf_log", "TF_VAR_x", "TF_REATTACH_PROVIDERS", "PATH",
		"LD_PRELOAD", "https_proxy", "PLANGATE_NONCE", "ACTIONS_ID_TOKEN_REQUEST_URL", "", "A=B", "1A", "A\n",
	} {
		require.Error(t, CheckEnvName(name), name)
	}
	for _, name := range []string{"ARM_CLIENT_SECRET", "AWS_ACCESS_KEY_ID", "GITHUB_TOKEN", "TFE_TOKEN", "api_key"} {
		require.NoError(t, CheckEnvName(name))
	}
}

func FuzzOpenYieldsOnlyWhatWasSealed(f *testing.F) {
	key, envelope := sealedGrant(f)
	for _, seed := range []string{envelope, envelope[1:], envelope + ".", "....", `{"protected":""}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var got Grant
		if key.Open(input, "op", PurposeGrant, noon, &got) == nil {
			assert.Equal(t, granted, got)
		} else {
			assert.Zero(t, got)
		}
	})
}
