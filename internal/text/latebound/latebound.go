// Package latebound holds the placeholders whose values are known only when a
// task starts. They travel in its arguments, environment and directory, led by
// a NUL, which no real argument can hold, so no input is ever mistaken for one.
package latebound

import (
	"strconv"
	"strings"
)

const (
	// Number stands for the task's number, {#}.
	Number = "\x00#"
	// Slot stands for the number of the slot that runs the task, {%}.
	Slot = "\x00%"
	// CPUs and Memory stand for what the task is granted: {%cpus}, and {%mem} in MiB.
	CPUs   = "\x00c"
	Memory = "\x00m"
	// zero, before Slot, stands for a 0 unless the number needs its place.
	zero = "\x000"
)

// PaddedSlot is Slot with zeros before it, up to so many digits.
func PaddedSlot(digits int) string { return strings.Repeat(zero, max(0, digits-1)) + Slot }

// Fill replaces the marks in s. A value of 0 is not known yet, and is written
// as the user typed it.
func Fill(s string, number, slot int) string {
	if !strings.Contains(s, "\x00") {
		return s
	}
	s = strings.ReplaceAll(s, Number, valueOr(number, "{#}"))
	digits := valueOr(slot, "{%}")
	if strings.Contains(s, zero) {
		for range len(digits) - 1 {
			s = strings.ReplaceAll(s, zero+Slot, Slot)
		}
		s = strings.ReplaceAll(s, zero, "0")
	}
	return FillSize(strings.ReplaceAll(s, Slot, digits), 0, 0)
}

// FillSize is Fill for CPUs and Memory alone. It takes the memory in bytes.
func FillSize(s string, cpus int, memory int64) string {
	if !strings.Contains(s, "\x00") {
		return s
	}
	s = strings.ReplaceAll(s, CPUs, valueOr(cpus, "{%cpus}"))
	return strings.ReplaceAll(s, Memory, valueOr(int(memory>>20), "{%mem}"))
}

// HoldsSize reports whether s needs FillSize.
func HoldsSize(s string) bool { return strings.Contains(s, CPUs) || strings.Contains(s, Memory) }

// FillAll returns a copy of words with the marks replaced as by Fill.
func FillAll(words []string, number, slot int) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = Fill(word, number, slot)
	}
	return filled
}

// Valid reports whether every NUL in s leads a mark.
func Valid(s string) bool {
	return !strings.Contains(Fill(s, 0, 0), "\x00")
}

func valueOr(n int, unknown string) string {
	if n == 0 {
		return unknown
	}
	return strconv.Itoa(n)
}
