package plan

import (
	"regexp"
	"strings"
)

// credentialName matches the names of provider arguments that hold a credential. They are found by name because a plan
// does not mark any provider argument as sensitive.
var credentialName = regexp.MustCompile(
	`(^|_)(secret|password|passphrase|token|credentials|client_certificate|(access|api|client|private|secret)_key)$`)

// hideConfiguration hides the secret constants and variable values in a plan's configuration. The configuration has no
// sensitivity marks of its own. So a value counts as secret if it is declared sensitive or ephemeral, or if the same
// attribute is marked in any instance of its resource block.
func (r *redactor) hideConfiguration(doc any, marks object) any {
	byBlock := object{}
	for address, own := range marks {
		block := withoutKeys(address)
		byBlock[block] = addMarks(byBlock[block], own)
	}
	declared := member(doc, "configuration", "root_module", "variables")
	doc = editNamed(doc, "variables", func(name string, variable any) any {
		if !isSecretDeclaration(member(declared, name)) {
			return variable
		}
		return edit(variable, "value", r.hideWhole)
	})
	return edit(doc, "configuration", func(config any) any {
		config = editNamed(config, "provider_config", func(_ string, provider any) any {
			return edit(provider, "expressions", r.hideCredentials)
		})
		return edit(config, "root_module", func(module any) any { return r.hideModule(module, "", byBlock) })
	})
}

func isSecretDeclaration(declaration any) bool {
	return isTrue(member(declaration, "sensitive")) || isTrue(member(declaration, "ephemeral"))
}

func (r *redactor) hideModule(module any, prefix string, byBlock object) any {
	module = editNamed(module, "variables", func(_ string, variable any) any {
		if !isSecretDeclaration(variable) {
			return variable
		}
		return edit(variable, "default", r.hideWhole)
	})
	module = editNamed(module, "outputs", func(_ string, output any) any {
		if !isSecretDeclaration(output) {
			return output
		}
		return edit(output, "expression", func(v any) any { return r.hideLiterals(v, true) })
	})
	module = editList(module, "resources", func(block any) any {
		marks := byBlock[prefix+asString(member(block, "address"))]
		return editNamed(block, "expressions", func(name string, expression any) any {
			// A write-only argument is a secret, but has no mark, because the rest of the plan shows it as null.
			if isTrue(marks) || strings.HasSuffix(name, "_wo") {
				return r.hideLiterals(expression, true)
			}
			return r.hideLiterals(expression, member(marks, name))
		})
	})
	return editNamed(module, "module_calls", func(name string, call any) any {
		declared := member(call, "module", "variables")
		call = editNamed(call, "expressions", func(input string, expression any) any {
			if !isSecretDeclaration(member(declared, input)) {
				return expression
			}
			return r.hideLiterals(expression, true)
		})
		return edit(call, "module", func(child any) any { return r.hideModule(child, prefix+"module."+name+".", byBlock) })
	})
}

// hideLiterals hides the marked constants of an expression, a nested block or a list of blocks.
func (r *redactor) hideLiterals(expression, marks any) any {
	switch {
	case marks == nil:
		return expression
	case member(expression, "constant_value") != nil:
		return edit(expression, "constant_value", func(v any) any { return r.hide(v, marks, nil) })
	case asList(expression) != nil:
		// If the blocks form a set, the marks are in another order than the code. So each block gets the marks of all
		// of them.
		if list := asList(marks); list != nil {
			marks = nil
			for _, each := range list {
				marks = addMarks(marks, each)
			}
		}
		return editElements(expression, func(_ int, block any) any { return r.hideLiterals(block, marks) })
	}
	return editMembers(expression, func(name string, child any) any {
		if isTrue(marks) {
			return r.hideLiterals(child, true)
		}
		return r.hideLiterals(child, member(marks, name))
	})
}

func (r *redactor) hideCredentials(block any) any {
	if asList(block) != nil {
		return editElements(block, func(_ int, each any) any { return r.hideCredentials(each) })
	}
	return editMembers(block, func(name string, child any) any {
		switch {
		case name == "constant_value":
			return child
		case credentialName.MatchString(name) && asString(member(child, "constant_value")) != "":
			return r.hideLiterals(child, true)
		}
		return r.hideCredentials(child)
	})
}
