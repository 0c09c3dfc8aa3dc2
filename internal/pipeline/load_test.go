package pipeline

import (
	"errors"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/text/usage"
	_ "github.com/jobfan/jobfan/local"
)

func TestMistakesInAPipelineFile(t *testing.T) {
	const first = "stages:\n  - name: first\n    shell: x\n"
	for text, want := range map[string]string{
		"":                                                `p.yaml:1: a pipeline is "stages:"`,
		"stage:\n  - name: a\n":                           `p.yaml:1: there is no key "stage"; did you mean stages?`,
		"stages:\n  name: a\n":                            `p.yaml:2: a pipeline is "stages:"`,
		"stages:\n  - a\n":                                "p.yaml:2: a stage is a set of keys",
		"stages:\n  - shell: x\n":                         "p.yaml:2: this stage has no name",
		"stages:\n  - name: a\n":                          "p.yaml:2: the stage a has nothing to run",
		"stages:\n\t- name: a\n":                          "tab",
		first + "retries: 2\n":                            "p.yaml:4: retries belongs to a stage",
		first + "    retrys: 2\n":                         `p.yaml:4: there is no key "retrys"; did you mean retries?`,
		first + "    need: []\n":                          `p.yaml:4: there is no key "need"; did you mean needs?`,
		first + "    detach: true\n":                      `p.yaml:4: there is no key "detach"`,
		first + "    retries: many\n":                     `p.yaml:4: retries "many": want a whole number`,
		first + "    jobs: [1]\n":                         "p.yaml:4: this value of jobs is a list",
		first + "    needs: [frist]\n":                    `p.yaml:4: there is no stage "frist"; did you mean first?`,
		first + "    command: [x]\n":                      "has both command and shell",
		first + "    glob: a[\n":                          "p.yaml:4: \"a[\" is no pattern",
		first + "    allow-failures: 2\n":                 "p.yaml:4: allow-failures \"2\": want true or false",
		first + "    inputs:\n":                           "p.yaml:4: inputs has no value",
		first + "  - {name: first, shell: y}\n":           "p.yaml:4: the stage on line 2 is named",
		first + "    needs: b\n  - {name: b, shell: y}\n": "first needs b needs first",
		first + "  - {name: b, command: gzip -9}\n":       "p.yaml:4: command is a list of words",
		first + "  - {name: b, command: [gzip, {}]}\n":    "p.yaml:4: ",
		first + "  - {name: b, command: [a, \"|\", b]}\n": "p.yaml:4: in the stage b: ",
		first + "    distribution-strategy: slrum\n":      `unknown distribution strategy "slrum"`,
		first + "    job-resources: {mem: 1.5G}\n":        "1536M",
	} {
		if _, err := Load("p.yaml", []byte(text), Options{}); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}
