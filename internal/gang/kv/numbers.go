package kv

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const (
	numberSize = 8
	// binaryType marks a body of little-endian float64s.
	binaryType = "application/octet-stream"
)

// ParseNumbers reads a JSON array of numbers, or bare numbers between commas or blanks.
func ParseNumbers(text string) ([]float64, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	words := strings.FieldsSeq(text)
	if strings.Contains(text, ",") {
		words = strings.SplitSeq(text, ",")
	}
	var numbers []float64
	for word := range words {
		x, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil {
			return nil, usage.Errorf("%.40q at index %d is not a 64-bit number; write a vector as [1, -2.5] or as 1 -2.5", word, len(numbers))
		}
		if numbers = append(numbers, x); len(numbers) > MaxValue/numberSize {
			return nil, errTooLarge
		}
	}
	return numbers, checkVector(numbers)
}

// FormatNumbers writes numbers with the fewest digits that read back exactly.
func FormatNumbers(numbers []float64, separator string) []byte {
	var text []byte
	for i, x := range numbers {
		if i > 0 {
			text = append(text, separator...)
		}
		format := byte('f')
		if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
			format = 'e'
		}
		text = strconv.AppendFloat(text, x, format, -1, 64)
	}
	return text
}

func encodeNumbers(numbers []float64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, numbers) // it fails only for a type of no fixed size
	return data
}

func decodeNumbers(data []byte) ([]float64, error) {
	if len(data)%numberSize != 0 {
		return nil, usage.Errorf("a binary vector is little-endian float64s, but %d bytes are no multiple of %d", len(data), numberSize)
	}
	numbers := make([]float64, len(data)/numberSize)
	_, _ = binary.Decode(data, binary.LittleEndian, numbers) // the lengths match
	return numbers, checkVector(numbers)
}

func checkVector(numbers []float64) error {
	if len(numbers) == 0 {
		return usage.Errorf("a vector needs at least one number")
	}
	return checkFinite(numbers)
}

func checkFinite(numbers []float64) error {
	for i, x := range numbers {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return usage.Errorf("the number at index %d is %v, but a vector holds only finite numbers", i, x)
		}
	}
	return nil
}
