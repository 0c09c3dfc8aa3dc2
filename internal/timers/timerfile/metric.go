package timerfile

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const (
	// MaxValue is the most bytes in a metric's value.
	MaxValue = 1000
	// MaxMetrics is the most names that a table of results has.
	MaxMetrics = 1000

	metricLead = "metric "
)

// A Metric is a value that a task has reported. A number is its text.
type Metric struct{ Name, Value string }

// Report adds a metric to the file of the task that ctx or this process belongs
// to, if there is one. Spaces around the name and the value are dropped.
func Report(ctx context.Context, name, value string) error {
	name, value = strings.Trim(name, spaces), strings.Trim(value, spaces)
	switch {
	case name == "" || len(name) > MaxName || strings.ContainsAny(name, "=\r\n"):
		return usage.Errorf("a metric's name is one line of 1 to %d bytes with no =, not %.60q", MaxName, name)
	case value == "":
		return usage.Errorf("the value of the metric %q is empty: check what should have made it", name)
	case len(value) > MaxValue || strings.ContainsAny(value, "\r\n"):
		return usage.Errorf("the value of the metric %q must be one line of at most %d bytes, not %.60q: put it in a file, and report the file's name", name, MaxValue, value)
	}
	if err := appendMetric(ctx, metricLead+name+"="+value+"\n"); err != nil {
		return fmt.Errorf("the metric %q was not recorded: %w", name, err)
	}
	return nil
}

const spaces = " \t\r\n"

// lastValues keeps each metric's last value, in the order in which the names first came.
// It keeps one name too many, by which a reader knows that some were lost.
type lastValues struct {
	names  []string
	values [][]byte
	index  map[string]int
}

// add takes a line without its lead. It allocates nothing for a known name, as there may be millions.
func (v *lastValues) add(line []byte) {
	name, value, _ := bytes.Cut(line, []byte("="))
	name, value = bytes.Trim(name, spaces), bytes.Trim(value, spaces)
	if len(name) == 0 || len(name) > MaxName || len(value) == 0 || len(value) > MaxValue {
		return
	}
	if i, known := v.index[string(name)]; known {
		v.values[i] = append(v.values[i][:0], value...)
	} else if len(v.names) <= MaxMetrics {
		if v.index == nil {
			v.index = map[string]int{}
		}
		v.index[string(name)] = len(v.names)
		v.names, v.values = append(v.names, string(name)), append(v.values, bytes.Clone(value))
	}
}

func (v *lastValues) list() (metrics []Metric) {
	for i, name := range v.names {
		metrics = append(metrics, Metric{name, string(v.values[i])})
	}
	return metrics
}
