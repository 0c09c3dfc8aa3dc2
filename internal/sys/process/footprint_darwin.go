package process

import "time"

// See footprint_linux.go for what each of these promises. macOS shows another
// process's memory only through its C library.

const measurable = false

func footprintOf(int) (footprint, bool) { return footprint{}, false }

func sharesOf(int) (private, shared int64, ok bool) { return 0, 0, false }

func holdsMemory(int) bool { return false }

func writtenBy(int) int64 { return 0 }

func threadTime() time.Duration { return 0 }
