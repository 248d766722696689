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

// A person or an apply waits for each call, so it gives up sooner than the SDK would.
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

// rejection returns the problem of a credential that Entra ID or Resource Manager refused, or nil for any other error.
func rejection(err error) error {
	signIn, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if ok && signIn.RawResponse != nil && isRefusal(signIn.RawResponse.StatusCode) {
		return rejected(entraCode.FindString(signIn.Error()))
	}
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok && answer.StatusCode == http.StatusUnauthorized {
		return rejected(answer.ErrorCode)
	}
	return nil
}

func isRefusal(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized
}

func rejected(code string) error {
	if code != "" {
		code = " (" + code + ")"
	}
	return problem.New(problem.Invalid, "credential_rejected",
		"The credential was rejected by Azure%s. Check the connection's tenant and client ids, that the subscription "+
			"is in that tenant, and that its secret or certificate has not expired; rotate it if it has.", code)
}
