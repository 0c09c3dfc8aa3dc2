package retry

import "strings"

const limitPrefix = "at the site's limit: "

// NoteLimit adds to the detail of a failure why the task can get no better job.
func NoteLimit(detail, why string) string {
	if detail = strings.TrimRight(detail, "\n"); detail != "" {
		detail += "\n"
	}
	return detail + limitPrefix + why
}

// CutLimit takes apart what NoteLimit has made. The note is "" if there is none.
func CutLimit(detail string) (rest, note string) {
	last := strings.LastIndexByte(detail, '\n') + 1
	if !strings.HasPrefix(detail[last:], limitPrefix) {
		return detail, ""
	}
	return detail[:last], detail[last:]
}
