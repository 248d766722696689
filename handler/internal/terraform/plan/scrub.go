package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// scrub is the second step of redaction. It replaces the text of every known secret in v, and uses the layout to leave
// the plan's structure alone.
func (r *redactor) scrub(v any, l *layout) any {
	if l == attributesLayout && asObject(v) != nil {
		return r.scrubAttributes(v)
	}
	return r.meter.addCopy(v, r.scrubValue(v, l))
}

func (r *redactor) scrubValue(v any, l *layout) any {
	switch typed := v.(type) {
	case pendingMarker:
		return string(typed)
	case string:
		if scrubbed := r.scrubString(typed, l.scalar); scrubbed != typed {
			return scrubbed
		}
	case json.Number:
		if l.scalar == valueScalar && r.scrubText(typed.String()) != typed.String() {
			return r.marker("secret", v)
		}
	case []any:
		if l.scalar == pathScalar && asList(element(v, 0)) == nil {
			return r.scrubPath(v)
		}
		return editElements(v, func(_ int, child any) any { return r.scrub(child, l.elements()) })
	case object:
		return r.scrubObject(typed, l)
	}
	return v
}

func (r *redactor) scrubString(text string, kind scalarKind) string {
	switch kind {
	case fixedScalar:
		return text
	case addressScalar:
		return editKeys(text, r.scrubText)
	default:
		return r.scrubText(text)
	}
}

// scrubText replaces the secrets in a string. It also treats a user's text that looks like a marker as a secret.
// Otherwise someone could type a secret's marker in place of the secret, and the changed plan would keep its
// fingerprint and its approvals.
func (r *redactor) scrubText(text string) string {
	if len(text) < minPattern {
		return text
	}
	return replaceSpans(text, r.scrubber.find(text), func(found string) string {
		if r.alreadyRedacted && isMarker(found) {
			return found
		}
		return r.marker("secret", found)
	})
}

func (r *redactor) scrubObject(o object, l *layout) any {
	var secretKeys []string
	scrubbed := editMembers(o, func(key string, child any) any {
		if !l.keepsKey(key) && r.scrubText(key) != key {
			secretKeys = append(secretKeys, key)
		}
		switch child.(type) {
		case nil, bool:
			return child
		}
		return r.scrub(child, l.member(key))
	})
	if secretKeys == nil {
		return scrubbed
	}
	return r.scrubKeys(asObject(scrubbed), secretKeys)
}

// scrubKeys scrubs the given keys of an object. Without a redaction key, several keys can become the same marker. Those
// are numbered, so that no member is lost.
func (r *redactor) scrubKeys(o object, keys []string) object {
	renamed := maps.Clone(o)
	for _, key := range keys {
		delete(renamed, key)
	}
	slices.Sort(keys)
	used := map[string]int{}
	for _, key := range keys {
		base := r.scrubText(key)
		for {
			name := base
			used[base]++
			if used[base] > 1 {
				name = fmt.Sprintf("%s (%d)", base, used[base])
			}
			if _, taken := renamed[name]; !taken {
				renamed[name] = o[key]
				break
			}
		}
	}
	return renamed
}

// scrubPath scrubs an attribute path, such as an entry of replace_paths. Each step is scrubbed exactly as the key that
// it names, so that the path still leads to the same value.
func (r *redactor) scrubPath(steps any) any {
	l := attributesLayout
	return editElements(steps, func(_ int, step any) any {
		key, isKey := step.(string)
		if !isKey {
			l = l.elements()
			return r.scrub(step, keyLayout)
		}
		spared := l.keepsKey(key)
		l = l.member(key)
		if spared {
			return step
		}
		return r.scrubText(key)
	})
}
