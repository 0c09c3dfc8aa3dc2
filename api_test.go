package main

import (
	"bytes"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/executor"
)

const module = "github.com/jobfan/jobfan"

var update = flag.Bool("update", false, "rewrite testdata/api.txt")

// goList returns the first field of each line of go list's output, with the rest.
func goList(t *testing.T, args ...string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		rows[fields[0]] = fields[1:]
	}
	return rows
}

// TestPublicAPI shows any change to what programs and scripts are written
// against. A line may be added to the listing, but never changed or removed.
func TestPublicAPI(t *testing.T) {
	t.Parallel()
	lines := slices.Concat(goAPI(t), commandAPI(t))
	for i, line := range lines { // the compiler names some results
		lines[i] = regexp.MustCompile(`#rv\d+ `).ReplaceAllString(line, "")
	}
	slices.Sort(lines)
	const listing = "testdata/api.txt"
	if *update {
		if err := os.WriteFile(listing, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range listed {
		if !slices.Contains(lines, line) {
			t.Errorf("gone, which breaks its users: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(listed, line) {
			t.Errorf("new; if it is meant to stay for good, run this test with -update: %s", line)
		}
	}
}

func goAPI(t *testing.T) (lines []string) {
	exports := goList(t, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./executor/...", "./local", "./slurm", "./timing")
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path][0]) })
	short := func(p *types.Package) string { return p.Name() }
	for name := range exports {
		if !strings.HasPrefix(name, module) || strings.Contains(name, "/internal/") {
			continue
		}
		pkg, err := imports.Import(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			line := types.ObjectString(object, short)
			if constant, ok := object.(*types.Const); ok {
				line += " = " + constant.Val().String()
			}
			if _, isType := object.(*types.TypeName); isType {
				named := types.Unalias(object.Type()).(*types.Named)
				for method := range named.Methods() {
					if method.Exported() {
						lines = append(lines, types.ObjectString(method, short))
					}
				}
				if fields, ok := named.Underlying().(*types.Struct); ok {
					line = "type " + types.TypeString(object.Type(), short) + " struct"
					for field := range fields.Fields() {
						if field.Exported() {
							lines = append(lines, fmt.Sprintf("field %s.%s.%s %s", pkg.Name(), name, field.Name(), types.TypeString(field.Type(), short)))
						}
					}
				}
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// commandAPI lists each command and flag that help shows, the verbs of kv, and
// every spelling of the flags that a Go program gets too.
func commandAPI(t *testing.T) (lines []string) {
	help := func(args ...string) []string {
		out, err := exec.Command("jobfan", append(args, "--help")...).Output()
		if err != nil {
			t.Fatal(args, err)
		}
		return strings.Split(string(bytes.TrimSpace(out)), "\n")
	}
	var shared flag.FlagSet
	new(executor.Config).RegisterFlags(&shared)
	shared.VisitAll(func(f *flag.Flag) { lines = append(lines, "flag of executor.Config: "+f.Name) })
	verbs, err := exec.Command("jobfan", "complete", "--", "kv", "").Output()
	if err != nil {
		t.Fatal(err)
	}
	for row := range strings.Lines(string(verbs)) {
		if verb, _, ok := strings.Cut(row, "\t"); ok {
			lines = append(lines, "jobfan kv "+verb)
		}
	}
	top := help()
	for _, row := range top[slices.Index(top, "Commands:")+1:] {
		if row == "" {
			break
		}
		command := strings.Fields(row)[0]
		lines = append(lines, "jobfan "+command)
		for _, row := range help(command) {
			spellings, _, _ := strings.Cut(strings.TrimSpace(row), "  ")
			if !strings.HasPrefix(row, "  ") || !strings.HasPrefix(spellings, "-") || len(strings.Fields(spellings)) > 4 {
				continue
			}
			for word := range strings.FieldsSeq(spellings) {
				if strings.HasPrefix(word, "-") {
					lines = append(lines, "jobfan "+command+" "+strings.TrimSuffix(word, ","))
				}
			}
		}
	}
	return lines
}
