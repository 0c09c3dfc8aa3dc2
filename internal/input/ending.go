package input

import "strings"

// cutEnding splits the inside of a placeholder into a name and what its ending
// does to a path.
func cutEnding(inside string) (name string, cut func(string) string) {
	for _, ending := range endings {
		if name, ok := strings.CutSuffix(inside, ending.text); ok {
			return name, ending.cut
		}
	}
	return inside, unchanged
}

// endings work on the text alone: path/filepath would also clean it.
var endings = []struct {
	text string
	cut  func(string) string
}{
	{"//", dirName},
	{"/.", func(path string) string { return dropExtension(baseName(path)) }},
	{"/", baseName},
	{".", dropExtension},
}

func unchanged(s string) string { return s }

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func dropExtension(path string) string {
	if dot := strings.LastIndexByte(path, '.'); dot > strings.LastIndexByte(path, '/') {
		return path[:dot]
	}
	return path
}

func dirName(path string) string {
	trimmed := strings.TrimRight(path, "/")
	dir := strings.TrimRight(strings.TrimSuffix(trimmed, baseName(trimmed)), "/")
	switch {
	case dir != "":
		return dir
	case strings.HasPrefix(path, "/"):
		return "/"
	}
	return "."
}
