package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/strictjson"
)

// maxDepth is far below the nesting at which Python's parser fails, which
// would kill a worker that was slow to load.
const maxDepth = 200

// A fault says what is wrong with a request, in the form that FastAPI gives it.
type fault struct {
	Type string   `json:"type"`
	Loc  []string `json:"loc"`
	Msg  string   `json:"msg"`
}

// inBody returns the Loc of a field, or with none that of the whole request.
func inBody(field ...string) []string { return append([]string{"body"}, field...) }

func (f *fault) reply() reply { return refusal(http.StatusUnprocessableEntity, []*fault{f}) }

// parseRequest returns the task for {"data":…,"parameters":{…}}.
func parseRequest(body []byte) (executor.Task, *fault) {
	fields, bad := parseFields(body)
	if bad != nil {
		return executor.Task{}, bad
	}
	data, parameters := fields["data"], fields["parameters"]
	delete(fields, "data")
	delete(fields, "parameters")
	switch {
	case data == nil:
		bad = &fault{"missing", inBody("data"), `"data" is required`}
	case len(fields) > 0:
		bad = &fault{"extra_forbidden", inBody(slices.Min(slices.Collect(maps.Keys(fields)))), `the only fields are "data" and "parameters"`}
	case parameters == nil || string(parameters) == "null":
		parameters = nil
	case parameters[0] != '{':
		bad = &fault{"dict_type", inBody("parameters"), `"parameters" must be an object`}
	}
	return executor.Task{Input: data, Parameters: parameters}, bad
}

// parseFields returns the members of an object, each on one line. A struct
// would not do, as it takes "Data" for "data".
func parseFields(body []byte) (fields map[string]json.RawMessage, bad *fault) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	var compact bytes.Buffer
	var err error
	switch {
	case !utf8.Valid(body):
		err = errors.New("it is not UTF-8")
	case tooDeep(body):
		err = fmt.Errorf("it nests deeper than the limit of %d levels", maxDepth)
	default:
		err = json.Compact(&compact, body)
	}
	if err != nil {
		return nil, &fault{"json_invalid", inBody(), "cannot read the request as JSON: " + err.Error()}
	}
	if json.Unmarshal(compact.Bytes(), &fields) != nil {
		return nil, &fault{"model_attributes_type", inBody(), `the request must be an object, as in {"data":"text"}`}
	}
	return fields, nil
}

func tooDeep(text []byte) bool {
	for _, depth := range strictjson.Outline(text) {
		if depth > maxDepth {
			return true
		}
	}
	return false
}
