package arm

import (
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azarm "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// A person or an apply is waiting for each call, so these limits give up sooner than the SDK's defaults.
const (
	maxRetries    = 2
	retryDelay    = 200 * time.Millisecond
	maxRetryDelay = 5 * time.Second
	tryTimeout    = 15 * time.Second
)

var entraCode = regexp.MustCompile(`AADSTS\d+`)

func clientOptions(transport policy.Transporter) *azarm.ClientOptions {
	return &azarm.ClientOptions{
		DisableRPRegistration: true,
		ClientOptions: azcore.ClientOptions{Transport: transport, Retry: policy.RetryOptions{
			MaxRetries: maxRetries, RetryDelay: retryDelay, MaxRetryDelay: maxRetryDelay, TryTimeout: tryTimeout,
		}},
	}
}

// asRejectedCredential returns a problem if Entra ID or Resource Manager rejected the credential, and nil for any other
// error.
func asRejectedCredential(err error) error {
	signIn, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if ok && signIn.RawResponse != nil && isRejectionStatus(signIn.RawResponse.StatusCode) {
		return rejectedCredential(entraCode.FindString(signIn.Error()))
	}
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok && answer.StatusCode == http.StatusUnauthorized {
		return rejectedCredential(answer.ErrorCode)
	}
	return nil
}

func isRejectionStatus(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized
}

func rejectedCredential(code string) error {
	if code != "" {
		code = " (" + code + ")"
	}
	return problem.New(problem.Invalid, "credential_rejected",
		"The credential was rejected by Azure%s. Check the connection's tenant and client ids, that the subscription "+
			"is in that tenant, and that its secret or certificate has not expired; rotate it if it has.", code)
}
