package inputs_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// shape is a generated type. It can generate values that usually fit the type.
type shape struct {
	source string
	// value returns JSON, which is also valid HCL. About one value in odds does not fit the type, and none if odds is
	// 0.
	value func(odds int) string
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) stray() string {
	return g.pick(`null`, `null`, `""`, `"x"`, `"12"`, `" 1"`, `"1e3"`, `"0x10"`, `"-.5"`, `"true"`, `"True"`, `"1"`, `0`,
		`1.50`, `true`, `[]`, `{}`, `[null]`, `[[]]`, `[{}]`, `[1,"a"]`, `[true,1]`)
}

func (g generator) shape(depth int) shape {
	s := g.exactShape(depth)
	return shape{source: s.source, value: func(odds int) string {
		if odds > 0 && g.IntN(odds) == 0 {
			return g.stray()
		}
		return s.value(odds)
	}}
}

func (g generator) exactShape(depth int) shape {
	leaf := func(source string, values ...string) shape {
		return shape{source: source, value: func(int) string { return g.pick(values...) }}
	}
	kind := g.IntN(10)
	if depth == 0 {
		kind = g.IntN(7) % 4
	}
	switch kind {
	case 0:
		return leaf("string", `"a"`, `"é"`, `""`)
	case 1:
		return leaf("number", `0`, `-7`, `0.1`, `9007199254740993`, `1e30`)
	case 2:
		return leaf("bool", `true`, `false`)
	case 3:
		return leaf("any", `"a"`, `"b"`, `1`)
	case 4, 5:
		return g.collection(g.pick("list", "set"), depth)
	case 6:
		return g.collection("map", depth)
	case 7:
		a, b := g.shape(depth-1), g.shape(depth-1)
		return shape{source: "tuple([" + a.source + ", " + b.source + "])", value: func(odds int) string {
			return "[" + a.value(odds) + "," + b.value(odds) + "]"
		}}
	}
	return g.object(depth)
}

func (g generator) collection(kind string, depth int) shape {
	element := g.shape(depth - 1)
	return shape{source: kind + "(" + element.source + ")", value: func(odds int) string {
		items := make([]string, g.IntN(4))
		for i := range items {
			items[i] = element.value(odds)
			if kind == "map" {
				items[i] = fmt.Sprintf(`"k%d":%s`, i, items[i])
			}
		}
		if kind == "map" {
			return "{" + strings.Join(items, ",") + "}"
		}
		return "[" + strings.Join(items, ",") + "]"
	}}
}

func (g generator) object(depth int) shape {
	var attributes []shape
	var declarations []string
	for i := range 1 + g.IntN(3) {
		a := g.shape(depth - 1)
		switch g.IntN(3) {
		case 0:
			a.source = "optional(" + a.source + ")"
		case 1:
			if !strings.Contains(a.source, "any") {
				a.source = "optional(" + a.source + ", " + a.value(0) + ")"
			}
		}
		attributes, declarations = append(attributes, a), append(declarations, fmt.Sprintf("a%d = %s", i, a.source))
	}
	return shape{source: "object({" + strings.Join(declarations, ", ") + "})", value: func(odds int) string {
		var items []string
		for i, a := range attributes {
			omitted := strings.HasPrefix(a.source, "optional") && g.IntN(2) == 0 || odds > 0 && g.IntN(odds) == 0
			if !omitted {
				items = append(items, fmt.Sprintf(`"a%d":%s`, i, a.value(odds)))
			}
		}
		return "{" + strings.Join(items, ",") + "}"
	}}
}

// trial returns a variable's body with a value for it.
func (g generator) trial() trial {
	s := g.shape(3)
	body := "type = " + s.source + "\n"
	if g.IntN(3) == 0 {
		body += "nullable = false\n"
	}
	if g.IntN(3) == 0 && !strings.Contains(s.source, "any") {
		body += "default = " + s.value(0) + "\n"
	}
	return trial{body: body, value: json.RawMessage(s.value(5))}
}
