package cli

import (
	"fmt"
	"reflect"
	"strings"
)

// enumOf returns the values that the API allows for a field of the type T. They come from the field's enum tag, which
// the service validates with too. A wrong name panics while the commands are built, so every test would notice.
func enumOf[T any](fieldName string) []string {
	found, _ := reflect.TypeFor[T]().FieldByName(fieldName)
	values := found.Tag.Get("enum")
	if values == "" {
		panic(fmt.Sprintf("%s has no field %s with an enum tag", reflect.TypeFor[T](), fieldName))
	}
	return strings.Split(values, ",")
}

// choosing returns the flag with its allowed values, which its help lists and the shell completes. The service checks
// the value, so that this program also works with a newer service that allows more.
func (f flagSpec) choosing(choices ...string) flagSpec {
	f.choices = choices
	f.help += "; choose from: " + strings.Join(choices, ", ")
	return f
}
