package top

import "io"

// A key is the bytes that a terminal sends for it.
type key string

const (
	keyUp        key = "\x1b[A"
	keyDown      key = "\x1b[B"
	keyLeft      key = "\x1b[D"
	keyHome      key = "\x1b[H"
	keyEnd       key = "\x1b[F"
	keyPageUp    key = "\x1b[5~"
	keyPageDown  key = "\x1b[6~"
	keyEscape    key = "\x1b"
	keyEnter     key = "\r"
	keyTab       key = "\t"
	keyBackspace key = "\x7f"
	keyInterrupt key = "\x03"
	keyRedraw    key = "\x0c"
	keySuspend   key = "\x1a"
)

// readKeys returns the keys as they come, and closes the channel when the terminal is gone.
func readKeys(from io.Reader) <-chan key {
	keys := make(chan key)
	go func() {
		defer close(keys)
		for buf := make([]byte, 4096); ; {
			n, err := from.Read(buf)
			for rest := string(buf[:n]); rest != ""; {
				size := keySize(rest)
				keys <- key(rest[:size]).usual()
				rest = rest[size:]
			}
			if err != nil {
				return
			}
		}
	}()
	return keys
}

// keySize returns the bytes of the first key. A sequence is taken whole, known or
// not, so that its last letter is never a command. A terminal sends it in one piece.
func keySize(text string) int {
	if len(text) < 3 || text[0] != '\x1b' || (text[1] != '[' && text[1] != 'O') {
		return 1
	}
	for i := 2; i < len(text); i++ {
		if '@' <= text[i] && text[i] <= '~' {
			return i + 1
		}
	}
	return len(text)
}

// usual returns the one form of a key that terminals send in several.
func (k key) usual() key {
	switch {
	case len(k) == 3 && k[1] == 'O':
		return "\x1b[" + k[2:]
	case k == "\x1b[1~", k == "\x1b[7~":
		return keyHome
	case k == "\x1b[4~", k == "\x1b[8~":
		return keyEnd
	case k == "\n":
		return keyEnter
	case k == "\b":
		return keyBackspace
	}
	return k
}

// step returns how many rows down a key moves, where a page has so many.
func (k key) step(page int) int {
	const far = 1 << 30
	return map[key]int{keyUp: -1, keyDown: 1, keyPageUp: -page, keyPageDown: page, keyHome: -far, keyEnd: far}[k]
}
