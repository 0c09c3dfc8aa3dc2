package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"
)

// A fragment of Go in the manual may use these packages without importing
// them, and the names in standIns without declaring them.
var fragmentImports = []string{
	"context", "errors", "flag", "fmt", "log", "os", "time",
	module + "/executor", module + "/executor/gang", module + "/executor/preempt", module + "/executor/report", module + "/executor/steer",
	module + "/timing",
}

const standIns = `
var (
	ctx       context.Context
	train     func(context.Context)
	save      func(dir string)
	saveState func()
)`

// TestGoOfTheDocsHasTheRightTypes holds each block of Go to all the compiler's
// rules, but that what it declares must be used. It does not run them. The
// blocks of CONTRIBUTING.md are whole files, which a script does run.
func TestGoOfTheDocsHasTheRightTypes(t *testing.T) {
	t.Parallel()
	exports := goList(t, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./executor/...", "./local", "./slurm", "./timing", "log")
	files := token.NewFileSet()
	config := types.Config{
		Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
			if len(exports[path]) == 0 {
				return nil, errors.New("add it to the packages that this test lists")
			}
			return os.Open(exports[path][0])
		}),
		Error: func(err error) {
			if !strings.Contains(err.Error(), "and not used") {
				t.Error(err)
			}
		},
	}
	checked := 0
	for _, path := range glob(t, "README.md", "docs/*.md") {
		text := readText(t, path)
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			if text[at[2]:at[3]] != "go" {
				continue
			}
			place := fmt.Sprintf("%s:%d", path, 1+strings.Count(text[:at[4]], "\n"))
			file, err := parser.ParseFile(files, "", completed(text[at[4]:at[5]], place), 0)
			if err != nil {
				t.Error(err)
				continue
			}
			_, _ = config.Check("main", files, []*ast.File{file}, nil) // config.Error has seen each fault
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no block of Go")
	}
}

// completed makes a file of a fragment that holds declarations, or else statements.
// Faults in it are reported from place on.
func completed(fragment, place string) string {
	var imports strings.Builder
	for _, path := range fragmentImports {
		if !strings.Contains(fragment, `"`+path+`"`) {
			fmt.Fprintf(&imports, "import %q\n", path)
		}
	}
	head := "package main\n" + imports.String()
	fragment = "//line " + place + "\n" + fragment
	if _, err := parser.ParseFile(token.NewFileSet(), "", head+fragment, 0); err != nil && !strings.Contains(fragment, "\nimport ") {
		fragment = "func _() error {\n" + fragment + "return nil\n}"
	}
	return head + fragment + standIns
}
