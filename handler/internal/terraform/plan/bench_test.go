package plan_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

// BenchmarkIntake measures reading, redacting and fingerprinting, which every plan goes through.
func BenchmarkIntake(b *testing.B) {
	for _, kind := range []struct {
		name     string
		generate func(int) []byte
	}{{"create", plantest.Generate}, {"update", plantest.GenerateUpdate}} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, n), func(b *testing.B) {
				data := kind.generate(n)
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					p, err := plan.Read(bytes.NewReader(data))
					require.NoError(b, err)
					p.Redact(plan.Redaction{})
					p.Fingerprint(plan.Context{})
				}
			})
		}
	}
}

// BenchmarkDecode compares the package's decoder, which shares equal values, with encoding/json.
func BenchmarkDecode(b *testing.B) {
	data := plantest.Generate(10_000)
	b.Run("plan.Read", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		b.ReportAllocs()
		for b.Loop() {
			_, err := plan.Read(bytes.NewReader(data))
			require.NoError(b, err)
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		b.ReportAllocs()
		for b.Loop() {
			var doc any
			require.NoError(b, json.Unmarshal(data, &doc))
		}
	})
}

// BenchmarkScrub uses secrets that start alike and a text that keeps almost matching, the worst case for a search.
func BenchmarkScrub(b *testing.B) {
	const opening = "DefaultEndpointsProtocol=https;AccountName=st"
	text := strings.Repeat(opening+"0001; ", 20_000)
	for _, n := range []int{10, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			scrubber := plan.NewScrubber()
			for i := range n {
				scrubber.Add(fmt.Sprintf("%s%05d;AccountKey=%d", opening, i, i))
			}
			scrubber.Scrub(text)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				scrubber.Scrub(text)
			}
		})
	}
}
