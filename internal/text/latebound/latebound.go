// Package latebound holds the two placeholders whose values are known only when a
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
)

// Fill replaces the marks in s. A value of 0 is not known yet, and is written
// as the user typed it.
func Fill(s string, number, slot int) string {
	if !strings.Contains(s, "\x00") {
		return s
	}
	s = strings.ReplaceAll(s, Number, valueOr(number, "{#}"))
	return strings.ReplaceAll(s, Slot, valueOr(slot, "{%}"))
}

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
