package resource_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]resource.Set{
		" ":                                  {},
		"partition=a,b,mem=1G":               {"partition": "a,b", "mem": "1G"},
		"Partition = a, b, exclusive,":       {"partition": "a,b", "exclusive": ""},
		"nodelist=n[1,3-4],cpus_per_task=2":  {"nodelist": "n[1,3-4]", "cpus-per-task": "2"},
		"qos=a,spread-segments":              {"qos": "a", "spread-segments": ""},
		"mem={mem},hold=true":                {"mem": "{mem}", "hold": ""},
		`comment="a,b=c # d",constraint='x'`: {"comment": "a,b=c # d", "constraint": "x"},
		"comment=it's#1":                     {"comment": "it's#1"},
		"export=ALL,A_b=c,mem=1":             {"export": "ALL,A_b=c", "mem": "1"},
		"qos= # none\nmem=1":                 {"qos": "", "mem": "1"},
		"#!/bin/sh\n#SBATCH --mem=1G\n":      {"mem": "1G"},
		`{"cpus_per_task": 4.0, "mem": 100}`: {"cpus-per-task": "4", "mem": "100"},
		`{"exclusive": true, "gpus": 0.5}`:   {"exclusive": "", "gpus": "0.5"},
	} {
		if got := parse(t, text); !maps.Equal(got, want) {
			t.Errorf("%q gave %#v, want %#v", text, got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, words := range map[string]string{
		`{'mem': '1G'}`:               "double quotes",
		`{"mem": "1G"} x`:             "not valid JSON",
		`{"partition": ["a"]}`:        `"a,b"`,
		`{"mem": "1G", "mem": "2G"}`:  "given twice",
		"time=1,time=2":               "given twice",
		"time=1\nmem: 1G":             `line 2: "mem: 1G" is not`,
		"=1G":                         "is not an option's name",
		"mem=1G time=5":               "put a comma",
		"qos=a;time=5":                "put a comma",
		`comment="a`:                  "not closed",
		`comment="\q"`:                "bad escape",
		"@no-such-file":               "no-such-file",
		"@/dev/null":                  "is empty",
		"@/dev/zero":                  "more than 64 KiB",
		strings.Repeat("a=b,", 20000): "more than 64 KiB",
	} {
		_, err := resource.Parse(text)
		wantUsage(t, text, err, words)
	}
}

func TestParseReadsFilesAsTheyAreSaved(t *testing.T) {
	want := resource.Set{"mem": "1G", "partition": "a,b", "exclusive": ""}
	path := filepath.Join(t.TempDir(), "resources")
	for _, text := range []string{
		"# für große Läufe\nmem = 1G  # each\n\npartition=a,b\nexclusive",
		"{\n  \"mem\": \"1G\",\n  \"partition\": \"a,b\",\n  \"exclusive\": true\n}\n",
	} {
		for _, enc := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
			unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		} {
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				data, err := enc.NewEncoder().Bytes([]byte(strings.ReplaceAll(text, "\n", lineEnd)))
				if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
					t.Fatal(err)
				}
				if got := parse(t, "@"+path); !maps.Equal(got, want) {
					t.Errorf("%q gave %s", data, got)
				}
			}
		}
	}
}

// awkward draws text that is rich in what the parser treats specially.
var awkward = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		",", "=", " ", "#", `"`, "'", `\`, "\n", "{", "--", ";", "a", "mem", "exclusive", "gpus", "gres", "gpu:", "1", "time",
	}))
	return strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces"), "")
})

func TestParseReadsBackStringAndJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.StringMatching(`[a-z][a-z0-9-]{0,4}|export|exclusive`)
		want := resource.Merge(nil, rapid.MapOf(keys, awkward).Draw(t, "set"))
		object, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{want.String(), string(object)} {
			if got, err := resource.Parse(text); err != nil || !maps.Equal(got, want) {
				t.Errorf("%s gave %#v, %v", text, got, err)
			}
		}
	})
}

func TestAnyTextIsReadOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward.Filter(func(s string) bool { return !strings.Contains(s, "@") }).Draw(t, "text")
		s, err := resource.Parse(text)
		if err == nil {
			err = s.Check()
		}
		if err != nil && !errors.Is(err, usage.Err) {
			t.Fatalf("not a usage error: %v", err)
		}
		for _, arg := range s.Times(2).Args() {
			if !strings.HasPrefix(arg, "--") {
				t.Errorf("%q is not an option", arg)
			}
		}
	})
}
