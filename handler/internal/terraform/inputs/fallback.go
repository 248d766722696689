package inputs

import (
	"errors"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// variadic returns a function that takes any values, including null. Its result is unknown unless all of them are
// known.
func variadic(body func(args []cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !cty.TupleVal(args).IsWhollyKnown() {
				return cty.DynamicVal, nil
			}
			return body(args)
		},
	})
}

// lookup implements the engines' lookup function. Unlike cty's version, it allows the default to be null or omitted.
func lookup(args []cty.Value) (cty.Value, error) {
	if len(args) < 2 || len(args) > 3 {
		return cty.NilVal, errors.New("lookup takes a map, a key and a default")
	}
	key, err := convert.Convert(args[1], cty.String)
	ty := args[0].Type()
	if err != nil || key.IsNull() || args[0].IsNull() || !ty.IsMapType() && !ty.IsObjectType() {
		return cty.NilVal, errors.New("lookup takes a map and a string")
	}
	fallback, err := cty.NilVal, errors.New("there is no such key")
	if len(args) == 3 {
		fallback, err = args[2], nil
		if ty.IsMapType() {
			// A default of the wrong type is an error even if it is not needed.
			fallback, err = convert.Convert(fallback, ty.ElementType())
			if err != nil {
				return cty.NilVal, err
			}
		}
	}
	if value, found := args[0].AsValueMap()[key.AsString()]; found {
		return value, nil
	}
	return fallback, err
}

// coalesce implements the engines' coalesce function. Unlike cty's version, it also skips empty strings.
func coalesce(args []cty.Value) (cty.Value, error) {
	ty, err := stdlib.CoalesceFunc.ReturnTypeForValues(args)
	if err != nil {
		return cty.NilVal, err
	}
	for _, arg := range args {
		value, err := convert.Convert(arg, ty)
		if err != nil {
			// The engines' behaviour is undefined here, so the result is unknown.
			return cty.DynamicVal, nil
		}
		if !value.IsNull() && (ty != cty.String || value.AsString() != "") {
			return value, nil
		}
	}
	return cty.NilVal, errors.New("every argument is null or empty")
}
