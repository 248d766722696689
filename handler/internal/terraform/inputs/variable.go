// Package inputs checks values against a module's variables as the engines do, and describes the variables as JSON
// Schema.
//
// It deliberately differs from the engines in one way. They silently drop an object's undeclared attributes, which
// hides a misspelled optional attribute. This package refuses them.
package inputs

import (
	"encoding/json"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Unknown is a placeholder, at any depth, for a value that is not known until the plan.
type Unknown struct{}

// Variable is one input of a module.
type Variable struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Type        string          `json:"type" doc:"The type constraint, in HCL."`
	Required    bool            `json:"required"`
	Default     json.RawMessage `json:"default,omitempty" doc:"Absent if the variable is required or sensitive."`
	Nullable    bool            `json:"nullable" doc:"If false, null means the default."`
	Sensitive   bool            `json:"sensitive,omitempty"`
	Ephemeral   bool            `json:"ephemeral,omitempty"`
	Validations []Validation    `json:"validations,omitempty"`
}

// Validation is a validation block. Both parts are HCL expressions.
type Validation struct {
	Condition    string `json:"condition"`
	ErrorMessage string `json:"error_message"`
}

// Type is a type constraint with the defaults of its optional attributes.
type Type struct {
	cty      cty.Type
	defaults *typeexpr.Defaults
}

// ParseType reads a type constraint.
func ParseType(source string) (Type, error) {
	expr, diags := parseExpression(source)
	if diags.HasErrors() {
		return Type{}, fmt.Errorf("%s: %s", diags[0].Summary, diags[0].Detail)
	}
	if err := CheckConstant(expr); err != nil {
		return Type{}, err
	}
	// The engines still accept a bare list or map, which predate element types.
	switch hcl.ExprAsKeyword(expr) {
	case "list":
		return Type{cty: cty.List(cty.DynamicPseudoType)}, nil
	case "map":
		return Type{cty: cty.Map(cty.DynamicPseudoType)}, nil
	}
	ty, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if diags.HasErrors() {
		return Type{}, fmt.Errorf("%s: %s", diags[0].Summary, diags[0].Detail)
	}
	return Type{cty: ty, defaults: defaults}, nil
}

// Convert returns a value as a module sees it, with the defaults applied and then converted to the type.
func (t Type) Convert(value cty.Value) (converted cty.Value, err error) {
	defer func() {
		// cty panics on some collections of mixed types, in the engines as well.
		if recover() != nil {
			converted, err = cty.DynamicVal, fmt.Errorf("it cannot be converted to %s", t.cty.FriendlyNameForConstraint())
		}
	}()
	if err := checkElements(value); err != nil {
		return cty.DynamicVal, err
	}
	if t.defaults != nil && !value.IsNull() {
		value = t.defaults.Apply(value)
	}
	return convert.Convert(value, t.cty)
}

// TakesStringMap reports whether the variable accepts any map of strings.
func (v Variable) TakesStringMap() bool {
	t, err := ParseType(v.Type)
	if err != nil {
		return false
	}
	return t.cty == cty.DynamicPseudoType ||
		t.cty.IsMapType() && (t.cty.ElementType() == cty.String || t.cty.ElementType() == cty.DynamicPseudoType)
}

func parseExpression(source string) (hclsyntax.Expression, hcl.Diagnostics) {
	// A newline is added because a heredoc ends only at the end of a line.
	return hclsyntax.ParseExpression([]byte(source+"\n"), "", hcl.InitialPos)
}
