package report

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// This file finds the cells of a row of results in a task and in what it has returned.

const (
	// An object with more members is data, such as a count of each word, and no record.
	maxMembers = 100
	maxObject  = 1 << 20

	plainInput = "input"
)

// Number returns the value of a cell that is a decimal number, an infinity or NaN.
func Number(text string) (float64, bool) {
	if text == "" || strings.ContainsAny(text, "xX_") || !strings.ContainsRune("0123456789+-.nNiI", rune(text[0])) {
		return 0, false
	}
	if len(text) > 1 && strings.EqualFold(text[1:], "nan") && (text[0] == '-' || text[0] == '+') { // as C prints it
		text = text[1:]
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil
}

// inputsOf returns a task's inputs by name. Those of one name, as under -n, are joined by spaces.
func inputsOf(t record.Task) (inputs []timerfile.Metric) {
	switch {
	case len(t.Labels) == 0 && (t.IsGoFunc() || (t.Func == "" && t.Files == nil)) && t.Input != nil:
		if inputs = members(t.Input); len(inputs) > 0 {
			return inputs
		} else if text, ok := scalar(t.Input); ok {
			return []timerfile.Metric{{Name: plainInput, Value: text}}
		}
		return []timerfile.Metric{{Name: plainInput, Value: string(t.Input)}}
	case len(t.Labels) == 0:
		return nil
	case len(t.Names) == 0:
		return []timerfile.Metric{{Name: plainInput, Value: strings.Join(t.Labels, " ")}}
	case t.Func != "":
		return argumentsIn(t.Labels[0], t.Names)
	}
	var values [][]string
	for i, label := range t.Labels {
		name := t.Names[i%len(t.Names)]
		at := slices.IndexFunc(inputs, func(m timerfile.Metric) bool { return m.Name == name })
		if at < 0 {
			at, inputs, values = len(inputs), append(inputs, timerfile.Metric{Name: name}), append(values, nil)
		}
		values[at] = append(values[at], label)
	}
	for i := range inputs {
		inputs[i].Value = strings.Join(values[i], " ")
	}
	return inputs
}

// returned returns the JSON that stands for the result of a success, unless that is large or gone.
func returned(run *record.Run, end *record.End) ([]byte, error) {
	var size int64
	for _, extent := range end.ValueAt {
		size += extent[1]
	}
	switch {
	case len(end.Columns) > 0:
		return end.Columns, nil
	case size == 0 || size > maxObject:
		return end.Value, nil
	}
	var result executor.Result
	if err := run.Attach(&result, end); !errors.Is(err, record.ErrOutputGone) {
		return result.Value, err
	}
	return nil, nil
}

// members returns the numbers, texts and booleans in a JSON object, in its order.
func members(object []byte) (found []timerfile.Metric) {
	if !bytes.HasPrefix(object, []byte("{")) || len(object) > maxObject {
		return nil
	}
	var name string
	count := 0
	for tokens := json.NewTokenizer(object); tokens.Next(); {
		switch {
		case tokens.Depth != 1 || tokens.Delim != 0:
		case tokens.IsKey:
			if name, count = string(tokens.String()), count+1; count > maxMembers {
				return nil
			}
		case name != "" && len(name) <= timerfile.MaxName:
			if text, ok := scalar(tokens.Value); ok {
				found = append(found, timerfile.Metric{Name: name, Value: Clip(text)})
			}
		}
	}
	return found
}

func scalar(value []byte) (text string, ok bool) {
	switch value[0] {
	case '"':
		err := json.Unmarshal(value, &text)
		return text, err == nil
	case '{', '[', 'n':
		return "", false
	}
	return string(value), true
}
