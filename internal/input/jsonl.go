package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/strictjson"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// startOfJSON matches an object or an array, also as Python prints them, but not a title like [Data].
var startOfJSON = lazyregexp.New(`^((\[\s*)?\{\s*("|\}|$|'[^']*'\s*:)|\[\s*\]?$|\[\s*["'\d-][^\]]*,[^\]]*\]$)`)

// readJSON reads one object to a line. The keys of the first are the columns.
func (t *table) readJSON(lines *tableLines) (nextRow, error) {
	if t.NoHeader {
		return nil, usage.Errorf("%s is JSON Lines, whose keys name the columns: leave out %s", t.name, t.setting("no-header"))
	} else if t.section != "" {
		return nil, usage.Errorf("%s is JSON Lines, which has no sections: leave out %s", t.name, t.setting("section", t.section))
	}
	keys, _, err := t.readObject(lines)
	if errors.Is(err, io.EOF) {
		return noRows, nil
	} else if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, lines.errorf(lines.number, "has no keys, and those of the first object are the columns")
	}
	if err := t.setColumns(slices.Clone(keys), lines.number); err != nil {
		return nil, err
	}
	lines.number--
	return func() ([]string, error) {
		keys, values, err := t.readObject(lines)
		if err != nil || slices.Equal(keys, t.columns) {
			return values, err
		}
		return t.arrange(keys, values, lines.number)
	}, nil
}

// arrange puts values in the order of the columns. Keys that no template uses
// may come and go.
func (t *table) arrange(keys, values []string, line int) ([]string, error) {
	if err := t.checkNames(keys, line); err != nil {
		return nil, err
	}
	byKey := make(map[string]string, len(keys))
	for i, key := range keys {
		byKey[key] = values[i]
	}
	row := make([]string, len(t.columns))
	for i, column := range t.columns {
		var found bool
		if row[i], found = byKey[column]; !found && t.needed[i] {
			return nil, lineError(t.name, line, "has no key %q: add it, with null for an empty value", column)
		}
	}
	if t.wholeRows && len(keys) > len(t.columns) {
		return nil, lineError(t.name, line, "has more keys than the first object (%s): name those that the command needs, as in {%s}", listNames(t.columns), t.columns[0])
	}
	return row, nil
}

// readObject returns the members of the next object, in their order. The
// slices are good until the next call.
func (t *table) readObject(lines *tableLines) (keys, values []string, err error) {
	var line string
	for line == "" || lines.isComment(line, "") {
		lines.forget()
		next, err := lines.next()
		if err != nil {
			return nil, nil, err
		}
		line = strings.TrimSpace(next.text)
	}
	if line[0] == '[' {
		return nil, nil, lines.errorf(lines.number, "starts a JSON array, but a table has one object to a line: jq -c '.[]' converts an array of objects, and jq -r @csv lines of arrays")
	}
	if err := t.last.parse(line); err != nil {
		return nil, nil, lines.errorf(lines.number, "(%s) %v", excerpt(line), err)
	}
	return t.last.keys, t.last.values, nil
}

// An object is a line of JSON Lines, and its members as cells.
type object struct {
	line         string
	keys, values []string
}

// parse has encoding/json check the line, and then only cuts it up: a Decoder
// takes several times as long, and a map loses the order and repeated keys.
func (o *object) parse(line string) error {
	if line[0] != '{' || !json.Valid([]byte(line)) {
		return fmt.Errorf("is not one whole JSON object: %s", objectFault(line))
	}
	o.line, o.keys, o.values = line, o.keys[:0], o.values[:0]
	for rest := strings.TrimSpace(line[1 : len(line)-1]); rest != ""; {
		var rawKey, rawValue string
		rawKey, rest = cutValue(rest)
		rawValue, rest = cutValue(rest)
		key, err := cellText(rawKey)
		if err != nil {
			return err
		}
		value, err := cellText(rawValue)
		if err != nil {
			return err
		}
		o.keys, o.values = append(o.keys, key), append(o.values, value)
	}
	return nil
}

// objectFault says what to do about a line that is not just an object.
func objectFault(line string) string {
	if line[0] != '{' {
		return "remove it"
	}
	decoder := json.NewDecoder(strings.NewReader(line))
	err := decoder.Decode(new(json.RawMessage))
	if err == nil && !strings.HasPrefix(strings.TrimLeft(line[decoder.InputOffset():], " ,"), "{") {
		return "remove what follows its closing brace"
	} else if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		return "put each on one line, as jq -c does"
	}
	var word string // at which the line stops being JSON
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := max(int(fault.Offset)-1, 0)
		word = pythonWord().FindString(line[len(strings.TrimRight(line[:at], "-abcdefghijklmnopqrstuvwxyz")):])
	}
	switch word {
	case "":
		return err.Error()
	case "NaN", "Infinity", "-Infinity":
		return fmt.Sprintf(`JSON has no %s, though Python's json writes it: write null for an empty cell, as pandas' to_json does, or %[1]q for that text`, word)
	}
	return fmt.Sprintf("%s is Python and not JSON: write each line with json.dumps, and not with print or str", word)
}

// pythonWord matches the start of a value that Python writes, and JSON lacks.
var pythonWord = lazyregexp.New(`^((NaN|-?Infinity|nan|-?inf|None|True|False)\b|b?'[^']{0,40}'?|[\w.]*\([^)]{0,40}\)?)`)

// cutValue cuts the inside of a valid object at the colon or comma after its
// first key or value.
func cutValue(text string) (value, rest string) {
	for i, depth := range strictjson.Outline(text) {
		if depth == 0 && (text[i] == ':' || text[i] == ',') {
			return strings.TrimSpace(text[:i]), text[i+1:]
		}
	}
	return strings.TrimSpace(text), ""
}

// cellText returns a string's content, nothing for null, and any other value
// as it was typed.
func cellText(raw string) (string, error) {
	switch {
	case raw == "null":
		return "", nil
	case raw[0] != '"':
		return raw, nil
	case !strings.Contains(raw, `\`):
		return raw[1 : len(raw)-1], nil
	}
	var text string
	if err := json.Unmarshal([]byte(raw), &text); err != nil {
		return "", err
	}
	if strings.Contains(text, "\x00") {
		return "", errors.New("holds a NUL, which no command can be given")
	}
	// The decoder replaces half a surrogate pair, and would so change a file name.
	const replaced = "\ufffd"
	if n := strings.Count(text, replaced); n > 0 && n > strings.Count(raw, replaced)+strings.Count(strings.ToLower(raw), `\ufffd`) {
		return "", errors.New(`holds a \u escape that is not a character: give names that are not UTF-8 as a plain list`)
	}
	return text, nil
}
