package screen

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// pureFunctions lists the functions of both engines that depend only on their arguments, the clock and random numbers.
var pureFunctions = strings.Fields(`
	abs alltrue anytrue base64decode base64encode base64gunzip base64gzip base64sha256 base64sha512 basename bcrypt
	can ceil chomp chunklist cidrcontains cidrhost cidrnetmask cidrsubnet cidrsubnets coalesce coalescelist compact
	concat contains convert csvdecode dirname distinct element endswith ephemeralasnull flatten floor format formatdate
	formatlist indent index issensitive join jsondecode jsonencode keys length log lookup lower matchkeys max md5 merge
	min nonsensitive one parseint plantimestamp pow range regex regexall replace reverse rsadecrypt sensitive
	setintersection setproduct setsubtract setunion sha1 sha256 sha512 signum slice sort split startswith strcontains
	strrev substr sum textdecodebase64 textencodebase64 timeadd timecmp timestamp title tobool tolist tomap tonumber
	toset tostring transpose trim trimprefix trimspace trimsuffix try upper urldecode urlencode uuid uuidv5 values
	yamldecode yamlencode zipmap`)

// typeConstructors are not functions, but they are parsed as function calls.
var typeConstructors = []string{"list", "map", "object", "optional", "set", "tuple"}

func (s *screen) functions(body *hclsyntax.Body) {
	each(body, func(call *hclsyntax.FunctionCallExpr) {
		if reason := refusalReason(strings.TrimPrefix(call.Name, "core::")); reason != "" {
			s.add(call.NameRange, "The function %s %s. Write the value itself.", call.Name, reason)
		}
	})
}

// refusalReason says why a function is not allowed. It returns "" for a function that is allowed.
func refusalReason(function string) string {
	switch {
	case slices.Contains(pureFunctions, function), slices.Contains(typeConstructors, function):
		return ""
	case strings.HasPrefix(function, "file"), function == "templatefile":
		return "reads the server's files"
	case function == "abspath", function == "pathexpand":
		return "looks at the server's file system"
	case function == "templatestring":
		return "runs text as a template, which could read the server's files"
	case strings.HasPrefix(function, "provider::"):
		return "runs a provider's code, which could read the server's files"
	}
	return "is not one that this service knows"
}
