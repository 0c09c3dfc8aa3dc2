package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// jsonFields holds the JSON type at each path, such as .stages[].name.
//
// It takes both a Go type and a sample to fill it: a sample lacks the fields
// that are left out when empty, and a type lacks those that are written by hand.
type jsonFields map[string]string

// declared adds what a Go type is encoded as.
func (f jsonFields) declared(path string, typ types.Type) jsonFields {
	switch name := types.Unalias(typ).String(); {
	case name == "time.Time":
		f[path] = "string (time)"
	case name == "[]byte":
		f[path] = "string (base64)"
	case types.NewMethodSet(types.NewPointer(typ)).Lookup(nil, "MarshalJSON") != nil:
		f[path] = "any"
	default:
		f.declaredByKind(path, typ.Underlying())
	}
	return f
}

func (f jsonFields) declaredByKind(path string, typ types.Type) {
	switch typ := typ.(type) {
	case *types.Pointer:
		f.declared(path, typ.Elem())
	case *types.Slice:
		f.declared(path+"[]", typ.Elem())[path] = "array"
	case *types.Map:
		f.declared(path+".*", typ.Elem())[path] = "object"
	case *types.Basic:
		kinds := map[types.BasicInfo]string{types.IsBoolean: "boolean", types.IsInteger: "integer", types.IsFloat: "number", types.IsString: "string"}
		f[path] = kinds[typ.Info()&^types.IsUnsigned]
	case *types.Struct:
		f[path] = "object"
		for i := range typ.NumFields() {
			field, tag := typ.Field(i), strings.Split(reflect.StructTag(typ.Tag(i)).Get("json"), ",")
			if field.Embedded() && tag[0] == "" {
				f.declared(path, field.Type())
			} else if field.Exported() && tag[0] != "-" {
				inner := path + "." + cmp.Or(tag[0], field.Name())
				f.declared(inner, field.Type())
				if slices.Contains(tag[1:], "string") {
					f[inner] = "string"
				}
				if slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero") {
					f[inner] += ", optional"
				}
			}
		}
	default:
		f[path] = "any"
	}
}

// seen adds the fields of a sample that are not yet known. In a sample, the
// string "any" stands for a value that is the user's own.
func (f jsonFields) seen(t *testing.T, path string, sample json.RawMessage) {
	kind := "number"
	switch sample[0] {
	case '{':
		var object map[string]json.RawMessage
		must(t, json.Unmarshal(sample, &object))
		for name, value := range object {
			f.seen(t, path+"."+name, value)
		}
		kind = "object"
	case '[':
		var items []json.RawMessage
		must(t, json.Unmarshal(sample, &items))
		for _, item := range items {
			f.seen(t, path+"[]", item)
		}
		kind = "array"
	case '"':
		if kind = "string"; string(sample) == `"any"` {
			kind = "any"
		}
	case 't', 'f':
		kind = "boolean"
	case 'n':
		kind = "null"
	}
	f[path] = cmp.Or(f[path], kind)
}

// lines lists the fields, together with those of a sample of the output.
func (f jsonFields) lines(t *testing.T, output, sample string) (lines []string) {
	var value json.RawMessage
	if err := json.Unmarshal([]byte(sample), &value); err != nil {
		t.Fatalf("%s: %v in %q", output, err, sample)
	}
	f.seen(t, "", value)
	for path, kind := range f {
		lines = append(lines, fmt.Sprintf("JSON of %s: %s %s", output, cmp.Or(path, "."), kind))
	}
	return lines
}

func outputAPI(t *testing.T, src source) (lines []string) {
	s := newSandbox(t)
	task, overview := src.typeNamed(t, "printer", "taskRecord"), src.typeNamed(t, "cli", "overview")
	status := src.typeNamed(t, "cli", "statusOverview")
	// Output that is not UTF-8 has fields of its own.
	printed := s.output("run", "--json", "--shell", `printf '\377'; printf '\377' >&2`)
	lines = jsonFields{}.declared("", task).lines(t, "run --json", printed)
	for command, fields := range map[string]jsonFields{
		"wait --json":           jsonFields{}.declared("", task),
		"list --json":           jsonFields{}.declared("", overview),
		"status --json":         jsonFields{}.declared("", status),
		"status --json --tasks": jsonFields{}.declared("", status).declared(".tasks[]", task),
		"results --json":        jsonFields{}.declared("", src.typeNamed(t, "report", "rowJSON")),
		"report --json":         jsonFields{}.declared("", src.typeNamed(t, "report", "reportJSON")),
	} {
		lines = append(lines, fields.lines(t, command, s.output(strings.Fields(command)...))...)
	}

	trace := jsonFields{}.declared(".traceEvents[]", src.typeNamed(t, "report", "event"))
	lines = append(lines, trace.lines(t, "report --trace", s.output("report", "--trace", "-"))...)
	// Scripts cut columns by their place too.
	for i, title := range strings.Split(splitLines(s.output("report", "--csv"))[0], ",") {
		lines = append(lines, fmt.Sprintf("CSV of report --csv: column %02d %s", i+1, title))
	}
	return lines
}

// warmWorker keeps its last request in a file.
const warmWorker = `echo '{"ready":true}' >&4
while read -r line <&3; do echo "$line" >request.json; printf '{"id":%d,"result":"any"}\n' $((++id)) >&4; done`

func warmAPI(t *testing.T, src source) []string {
	s := newSandbox(t)
	s.output("run", "--warm", "--shell", warmWorker, ":::", "any")
	return slices.Concat(
		jsonFields{}.lines(t, "a request to a warm worker", s.read("request.json")),
		jsonFields{}.declared("", src.typeNamed(t, "warm", "reply")).lines(t, "a warm worker's answer", "{}"),
		jsonFields{}.declared("", src.typeNamed(t, "pipe", "request")).lines(t, "a client's request", "{}"),
		jsonFields{}.declared("", src.typeNamed(t, "pipe", "Greeting")).lines(t, "the greeting to a client", "{}"),
		jsonFields{}.declared("", src.typeNamed(t, "pipe", "answer")).lines(t, "an answer to a client", "{}"),
		jsonFields{}.declared("", src.typeNamed(t, "pipe", "outcome")).lines(t, "the outcome of a client's call", "{}"))
}
