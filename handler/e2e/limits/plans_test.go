package limits

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
)

// The plans here are within the limit on bytes, and each is costly in another way.

func listOf(n int, item func(i int) string) string {
	var list strings.Builder
	for i := range n {
		list.WriteString("," + item(i))
	}
	return "[" + list.String()[1:] + "]"
}

func planOf(changes string) []byte {
	return []byte(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":` +
		changes + "}")
}

func change(i int, action, fields string) string {
	return fmt.Sprintf(`{"address":"a.b[%d]","mode":"managed","type":"a","name":"b","change":{"actions":[%q],%s}}`,
		i, action, fields)
}

func creating(value string) []byte {
	return planOf("[" + change(0, "create", `"after":{"a":`+value+"}") + "]")
}

func smallObjects(n int) []byte {
	return creating(listOf(n, func(i int) string { return fmt.Sprintf(`{"a":%d}`, i) }))
}

func deletions(n int) []byte {
	return planOf(listOf(n, func(i int) string { return change(i, "delete", `"before":{}`) }))
}

func secrets(n int) []byte {
	list := listOf(n, func(i int) string { return fmt.Sprintf(`"a-secret-of-its-own-%d"`, i) })
	return planOf("[" + change(0, "create", `"after":{"a":`+list+`},"after_sensitive":{"a":true}`) + "]")
}

// copiesOfASecret has one long string, in which a secret stands n times.
func copiesOfASecret(n int) []byte {
	return planOf("[" + change(0, "create", `"after":{"a":"hunter-22","b":"`+strings.Repeat("hunter-22 ", n)+
		`"},"after_sensitive":{"a":true}`) + "]")
}

func differences(n int) []byte {
	list := func(from int) string { return listOf(n, func(i int) string { return fmt.Sprint(from + i) }) }
	return planOf("[" + change(0, "update", `"before":{"a":`+list(0)+`},"after":{"a":`+list(n)+"}") + "]")
}

// inflatingTo returns a small gzip file of so many MiB of spaces.
func inflatingTo(mib int) []byte {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, _ = w.Write(bytes.Repeat([]byte(" "), 1<<20)) // A buffer takes anything.
	_ = w.Close()
	return bytes.Repeat(member.Bytes(), mib)
}
