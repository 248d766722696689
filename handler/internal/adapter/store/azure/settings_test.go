package azure_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

const (
	marker = "TUFSS0VS"
	keyed  = "AccountName=acme;AccountKey=" + marker
	local  = "AccountName=devstoreaccount1;AccountKey=" + marker
)

// env holds settings by what follows AzureWebJobsStorage in their names.
type env map[string]string

func (e env) parse() (azure.Settings, error) {
	named := map[string]string{}
	for suffix, value := range e {
		named["AzureWebJobsStorage"+suffix] = value
	}
	return azure.ParseSettings(func(name string) string { return named[name] })
}

func TestSettingsFindBothEndpoints(t *testing.T) {
	const (
		cloud   = "https://acme.table.core.windows.net https://acme.blob.core.windows.net"
		azurite = "http://127.0.0.1:10002/devstoreaccount1 http://127.0.0.1:10000/devstoreaccount1"
		compose = "http://azurite:10002/devstoreaccount1 http://azurite:10000/devstoreaccount1"
	)
	for _, c := range []struct {
		env  env
		want string
	}{
		{env{"": "DefaultEndpointsProtocol=https;" + keyed + ";EndpointSuffix=core.windows.net"}, cloud},
		{env{"": "\ufeff\"accountname = acme; ACCOUNTKEY=" + marker + ";\"\r\n"}, cloud},
		{env{"": "AccountName=acme;SharedAccessSignature=?sv=1&sig=" + marker}, cloud},
		{env{"": keyed + ";TableEndpoint=https://acme.table.core.windows.net/"}, cloud},
		{env{"": keyed, "__accountName": "other"}, cloud},
		{env{"": keyed + ";EndpointSuffix=example.test"}, "https://acme.table.example.test https://acme.blob.example.test"},
		{env{"": "TableEndpoint=https://t/;BlobEndpoint=https://b/;SharedAccessSignature=sig=s"}, "https://t https://b"},
		{env{"": "UseDevelopmentStorage=true"}, azurite},
		{env{"": "usedevelopmentstorage=True;"}, azurite},
		{env{"": "UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://azurite"}, compose},
		{env{"": local}, azurite},
		{env{"": local + ";TableEndpoint=http://127.0.0.1:10002/devstoreaccount1;"}, azurite},
		{env{"": local + ";BlobEndpoint=http://azurite:10000/devstoreaccount1"}, compose},
		{env{"": keyed + ";TableEndpoint=https://[::1]:10002/acme"}, "https://[::1]:10002/acme https://[::1]:10000/acme"},
		{env{"__accountName": "acme"}, cloud},
		{env{"__accountName": "acme", "__blobServiceUri": "https://b/"}, "https://acme.table.core.windows.net https://b"},
		{env{"__tableServiceUri": "https://t", "__blobServiceUri": "https://b"}, "https://t https://b"},
	} {
		settings, err := c.env.parse()
		require.NoError(t, err, c.env)
		assert.Equal(t, c.want, settings.TableURL+" "+settings.BlobURL, c.env)
		assert.Equal(t, c.env[""] == "", settings.Keyless(), c.env)
		assert.NotContains(t, fmt.Sprintf("%+v", settings), marker)
	}
}

func TestBadSettingsSayWhatToFixAndQuoteNoKey(t *testing.T) {
	for want, e := range map[string]env{
		"no storage account is set":                {"__clientId": "id"},
		"part 1 is not Name=value":                 {"": marker},
		"Key Vault reference was not resolved":     {"": "@Microsoft.KeyVault(SecretUri=https://v/secrets/s)"},
		"add AccountKey or SharedAccessSignature":  {"": marker + "=="},
		"AccountKey is not base64":                 {"": keyed + "!"},
		"AccountName must be the account's name":   {"": "AccountKey=" + marker + ";AccountName=" + marker},
		"SharedAccessSignature has no sig":         {"": "AccountName=acme;SharedAccessSignature=" + marker},
		"add AccountName or TableEndpoint":         {"": "BlobEndpoint=https://b;SharedAccessSignature=sig=" + marker},
		"BlobEndpoint must be a URL with no query": {"": keyed + ";BlobEndpoint=https://b/?sig=" + marker},
		"DefaultEndpointsProtocol":                 {"": keyed + ";DefaultEndpointsProtocol=ftp"},
		"add BlobEndpoint":                         {"": local + ";TableEndpoint=http://127.0.0.1:7777/devstoreaccount1"},
		"__accountName must be the account's":      {"__accountName": keyed},
		"__credential must be managedidentity":     {"__accountName": "acme", "__credential": marker},
		"__blobServiceUri must start with https":   {"__accountName": "acme", "__blobServiceUri": "http://b"},
		"set AzureWebJobsStorage__tableServiceUri": {"__blobServiceUri": "https://b"},
	} {
		_, err := e.parse()
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), marker)
		}
	}
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	_, err := azure.Open(azure.Settings{Key: secret.New(marker)}, azure.Options{})
	assert.ErrorIs(t, err, azure.ErrNotConfigured)

	settings, err := env{"": keyed}.parse()
	require.NoError(t, err)
	_, err = azure.Open(settings, azure.Options{Name: "my-store"})
	assert.ErrorContains(t, err, "lower-case letters and digits")
}
