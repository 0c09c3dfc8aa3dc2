package record

import "bytes"

// A skimmer decodes entries for a reader that wants only each task's standing, and when and where it started.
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
		_, job, _ := bytes.Cut(line, []byte(`,"job":"`))
		if job, _, _ = bytes.Cut(job, []byte(`"`)); string(job) != s.start.Job { // a journal has one, so it is seldom copied
			s.start.Job = string(job)
		}
		a.At, a.Job, a.Slot = Micros(field(line, `,"at":`)), s.start.Job, int(field(line, `,"slot":`))
		s.start = a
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

// field returns the number that follows the first key in line, or 0.
func field(line []byte, key string) (n int64) {
	_, rest, _ := bytes.Cut(line, []byte(key))
	for ; len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; rest = rest[1:] {
		n = 10*n + int64(rest[0]-'0')
	}
	return n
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
