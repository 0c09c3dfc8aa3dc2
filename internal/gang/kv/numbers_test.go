package kv

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestNumbersSurviveEveryForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Float64(), 1, 20).Draw(t, "numbers")
		check := func(got []float64, err error) {
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %v, %v", got, err)
			}
		}
		array := "[" + string(FormatNumbers(want, ", ")) + "]"
		var viaJSON []float64
		err := json.Unmarshal([]byte(array), &viaJSON)
		check(viaJSON, err)
		check(ParseNumbers(array))
		check(ParseNumbers("\uFEFF" + string(FormatNumbers(want, "\r\n")) + "\r\n"))
		check(decodeNumbers(encodeNumbers(want)))
	})
}

func TestBadNumbers(t *testing.T) {
	for text, want := range map[string]string{
		"": "at least one", "[]": "at least one", "1,,2": "at index 1", "[[1]]": "at index 0", "1e999": "64-bit", "1 -Infinity": "index 1 is -Inf",
	} {
		refused(t, errorOf(ParseNumbers(text)), want)
	}
	refused(t, errorOf(decodeNumbers(make([]byte, 12))), "no multiple of 8")
}
