package input

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/lazy"
)

// startOfJSON matches an object or an array of them, but not a title like [Data].
var startOfJSON = lazy.Regexp(`^((\[\s*)?\{\s*("|\}|$)|\[\s*\]?$)`)

// readJSON reads one object to a line. The keys of the first are the columns.
func (t *table) readJSON(lines *tableLines) (nextRow, error) {
	keys, _, err := t.readObject(lines)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, lines.errorf(lines.number, "has no keys, and those of the first object are the columns")
	}
	if err := t.setColumns(keys, lines.number); err != nil {
		return nil, err
	}
	lines.number--
	lines.forget = true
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

// readObject returns the members of the next object, in their order.
func (t *table) readObject(lines *tableLines) (keys, values []string, err error) {
	line, err := lines.nextFilled()
	if err != nil {
		return nil, nil, err
	}
	if line[0] == '[' {
		return nil, nil, lines.errorf(lines.number, "starts a JSON array, but a table has one object to a line: jq -c '.[]' converts an array of objects")
	}
	if keys, values, err = parseObject(line); err != nil {
		return nil, nil, lines.errorf(lines.number, "(%s) %v", excerpt(line), err)
	}
	t.lastObject = line
	return keys, values, nil
}

func parseObject(line string) (keys, values []string, err error) {
	const notObject = "is not one whole JSON object"
	decoder := json.NewDecoder(strings.NewReader(line))
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return nil, nil, errors.New(notObject + ": remove it")
	}
	for {
		token, err := decoder.Token()
		key, isKey := token.(string)
		var raw json.RawMessage
		if isKey {
			err = decoder.Decode(&raw)
		}
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, nil, errors.New(notObject + ": put each on one line, as jq -c does")
		case err != nil:
			return nil, nil, errors.New(notObject + ": " + err.Error())
		case !isKey && decoder.InputOffset() < int64(len(line)):
			return nil, nil, errors.New(notObject + ": remove what follows its closing brace")
		case !isKey:
			return keys, values, nil
		}
		value, err := cellText(raw)
		if err != nil {
			return nil, nil, err
		}
		keys, values = append(keys, key), append(values, value)
	}
}

// cellText returns a string's content, nothing for null, and any other value
// as it was typed.
func cellText(raw json.RawMessage) (text string, err error) {
	if raw[0] != '"' && string(raw) != "null" {
		return string(raw), nil
	}
	if err := json.Unmarshal(raw, &text); err != nil {
		return "", err
	}
	if strings.Contains(text, "\x00") {
		return "", errors.New("holds a NUL, which no command can be given")
	}
	// The decoder replaces half a surrogate pair, and would so change a file name.
	const replaced = "\ufffd"
	if n := strings.Count(text, replaced); n > 0 && n > strings.Count(string(raw), replaced)+strings.Count(strings.ToLower(string(raw)), `\ufffd`) {
		return "", errors.New(`holds a \u escape that is not a character: give names that are not UTF-8 as a plain list`)
	}
	return text, nil
}
