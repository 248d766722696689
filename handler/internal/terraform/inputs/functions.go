package inputs

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions returns those of the engines' functions that depend only on their arguments and whose result has a limited
// size. Most of them are the same code that the engines run.
func functions() map[string]function.Function {
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "signum": stdlib.SignumFunc,

		"chomp": stdlib.ChompFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
		"regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc, "substr": stdlib.SubstrFunc,
		"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
		"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"startswith": stringTest(strings.HasPrefix), "endswith": stringTest(strings.HasSuffix),
		"strcontains": stringTest(strings.Contains),

		"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "flatten": stdlib.FlattenFunc,
		"keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc, "reverse": stdlib.ReverseListFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc,
		"setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc, "element": stdlib.ElementFunc,
		"alltrue": quantifier(false), "anytrue": quantifier(true),
		"length": define(cty.Number, length, cty.DynamicPseudoType),

		"lookup": variadic(lookup), "coalesce": variadic(coalesce), "format": variadic(format),
		"replace":    define(cty.String, replace, cty.String, cty.String, cty.String),
		"jsondecode": define(cty.DynamicPseudoType, jsonDecode, cty.String),

		"cidrhost":    define(cty.String, cidrHost, cty.String, cty.Number),
		"cidrsubnet":  define(cty.String, cidrSubnet, cty.String, cty.Number, cty.Number),
		"cidrnetmask": define(cty.String, cidrNetmask, cty.String),

		"can": tryfunc.CanFunc, "try": tryfunc.TryFunc,
		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
		"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	}
}

func define(result cty.Type, body func(args []cty.Value) (cty.Value, error), params ...cty.Type) function.Function {
	spec := function.Spec{
		Type: function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return body(args) },
	}
	for _, ty := range params {
		spec.Params = append(spec.Params, function.Parameter{Type: ty})
	}
	return function.New(&spec)
}

func stringTest(test func(text, part string) bool) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

// quantifier returns anytrue if decisive is true, and alltrue otherwise. A null element counts as false.
func quantifier(decisive bool) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		result := cty.BoolVal(!decisive)
		for _, item := range args[0].AsValueSlice() {
			if !item.IsKnown() {
				result = cty.UnknownVal(cty.Bool)
			} else if (!item.IsNull() && item.True()) == decisive {
				return cty.BoolVal(decisive), nil
			}
		}
		return result, nil
	}, cty.List(cty.Bool))
}

func length(args []cty.Value) (cty.Value, error) {
	switch ty := args[0].Type(); {
	case ty == cty.String:
		return stdlib.Strlen(args[0])
	case ty.IsObjectType():
		return cty.NumberIntVal(int64(len(ty.AttributeTypes()))), nil
	}
	return stdlib.Length(args[0])
}

// leadingZero matches a leading zero in an IP address, which the engines accept and Go does not.
var leadingZero = regexp.MustCompile(`(^|[./:])0[0-9a-fA-F]`)

// parsePrefix parses a CIDR prefix. If the engines might read the text differently than Go does, it returns an invalid
// prefix and no error.
func parsePrefix(text cty.Value) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text.AsString())
	if err != nil && leadingZero.MatchString(text.AsString()) || prefix.Addr().Is4In6() {
		return netip.Prefix{}, nil
	}
	return prefix.Masked(), err
}

// cidrHost supports only the idiom can(cidrhost(x, 0)). Any other host in a valid prefix is unknown.
func cidrHost(args []cty.Value) (cty.Value, error) {
	prefix, err := parsePrefix(args[0])
	if !prefix.IsValid() || !args[1].RawEquals(cty.Zero) {
		return cty.UnknownVal(cty.String), err
	}
	return cty.StringVal(prefix.Addr().String()), nil
}

// cidrSubnet supports only the idiom can(cidrsubnet(x, 0, 0)).
func cidrSubnet(args []cty.Value) (cty.Value, error) {
	prefix, err := parsePrefix(args[0])
	if !prefix.IsValid() || !args[1].RawEquals(cty.Zero) || !args[2].RawEquals(cty.Zero) {
		return cty.UnknownVal(cty.String), err
	}
	return cty.StringVal(prefix.String()), nil
}

func cidrNetmask(args []cty.Value) (cty.Value, error) {
	switch prefix, err := parsePrefix(args[0]); {
	case !prefix.IsValid():
		return cty.UnknownVal(cty.String), err
	case !prefix.Addr().Is4():
		return cty.NilVal, errors.New("only IPv4 has netmasks")
	default:
		return cty.StringVal(net.IP(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())).String()), nil
	}
}
