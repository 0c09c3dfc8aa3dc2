package console

import "golang.org/x/sys/unix"

const ioctlGetModes = unix.TIOCGETA
