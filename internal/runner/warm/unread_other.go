//go:build !linux

package warm

import "os"

// Here the writing end of a pipe cannot tell, so a request that was written counts as read.
func unread(*os.File) int { return 0 }
