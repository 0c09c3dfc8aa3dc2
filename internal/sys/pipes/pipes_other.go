//go:build !linux

package pipes

import "os"

// Widen reports false, as pipes have one size here.
func Widen(int) bool { return false }

// Send sends nothing, as only sockets can take a file here.
func Send(_, _ *os.File, _, _ int64) int64 { return 0 }

// Unread returns 0, as the writing end of a pipe cannot tell here.
func Unread(*os.File) int { return 0 }
