package record

import "bytes"

// A skimmer decodes entries for a reader that wants only each task's standing.
// Nearly all lines of a large run are starts and successes as Append writes
// them, and reading just their first fields is five times as fast as decoding.
// Any other line is decoded in full. An entry is valid until the next call.
type skimmer struct {
	start Attempt
	end   End
}

func (s *skimmer) decode(line []byte) (Entry, bool) {
	// Inside a JSON string a quote is escaped, so these can only match real keys.
	if a, ok := skimAttempt(line, `{"start":{"task":`); ok {
		if s.start = a; bytes.Contains(line, []byte(`,"job":"`)) {
			s.start.Job = "some"
		}
		return Entry{Start: &s.start}, true
	}
	if a, ok := skimAttempt(line, `{"end":{"task":`); ok {
		// Only the first is the attempt's own: a result may have a state too.
		if _, state, _ := bytes.Cut(line, []byte(`,"state":`)); bytes.HasPrefix(state, []byte(`"succeeded"`)) {
			s.end.Attempt, s.end.State = a, Succeeded
			return Entry{End: &s.end}, true
		}
	}
	return decodeEntry(line)
}

func skimAttempt(line []byte, prefix string) (a Attempt, ok bool) {
	a.Task, line = numberAfter(line, prefix)
	a.Attempt, line = numberAfter(line, `,"attempt":`)
	return a, a.Task > 0 && a.Attempt > 0 && bytes.HasSuffix(line, []byte("}}\n"))
}

// numberAfter returns the number that follows prefix at the start of line, or 0, and the rest.
func numberAfter(line []byte, prefix string) (n int, rest []byte) {
	if len(line) < len(prefix) || string(line[:len(prefix)]) != prefix {
		return 0, nil
	}
	for rest = line[len(prefix):]; len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9' && n <= maxTasks; rest = rest[1:] {
		n = 10*n + int(rest[0]-'0')
	}
	return n, rest
}
