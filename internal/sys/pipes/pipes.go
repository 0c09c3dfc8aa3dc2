// Package pipes moves a flood of output with fewer copies and wake-ups, and tells
// what a pipe holds, where the system offers a way. Where it offers none, nothing
// fails: the caller goes on with plain reads and writes.
package pipes

// Size is how many bytes make a flood, and how many a widened pipe holds.
const Size = 1 << 20
