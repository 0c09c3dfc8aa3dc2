package compose

import "strings"

// These are the edits of paths. GNU parallel makes them with regular
// expressions whose dot stops at a line break, so some look at one line only.

func unchanged(v string) string { return v }

// dropThrough removes a line up to its last c, in the first line that has one.
func dropThrough(v string, c byte) (_ string, found bool) {
	first := strings.IndexByte(v, c)
	if first < 0 {
		return v, false
	}
	line, _, _ := strings.Cut(v[first:], "\n")
	return v[:lineStart(v, first)] + v[first+strings.LastIndexByte(line, c)+1:], true
}

func lineStart(v string, at int) int { return strings.LastIndexByte(v[:at], '\n') + 1 }

// dropLastLine leaves nothing of a value that has no line break.
func dropLastLine(v string) string {
	end := len(strings.TrimSuffix(v, "\n"))
	return v[:lineStart(v, end)] + v[end:]
}

func base(v string) string {
	v, _ = dropThrough(v, '/')
	return v
}

func ofBase(e edit) edit { return func(v string) string { return e(base(v)) } }

// directory is dirname(1).
func directory(v string) string {
	trimmed := strings.TrimRight(v, "/")
	if dir := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/"); dir != "" {
		return dir
	}
	if strings.HasPrefix(v, "/") {
		return "/"
	}
	return "."
}

// extensionsAt returns where the last n extensions start, or -1 if there are fewer.
func extensionsAt(v string, n int) int {
	at := len(v)
	for range n {
		if at = strings.LastIndexAny(v[:at], "./"); at < 0 || v[at] == '/' {
			return -1
		}
	}
	return at
}

func dropExtensions(n int) edit {
	return func(v string) string {
		if at := extensionsAt(v, n); at >= 0 {
			return v[:at]
		}
		return v
	}
}

func keepExtensions(n int) edit {
	return func(v string) string {
		if n == 1 { // this one does not stop at a slash
			if rest, found := dropThrough(v, '.'); found {
				return rest
			}
		} else if at := extensionsAt(v, n); at >= 0 {
			return v[:lineStart(v, at)] + v[at+1:]
		}
		return dropLastLine(v)
	}
}
