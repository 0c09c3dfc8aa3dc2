package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/jobfan/jobfan"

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

// A source is the code that users get: the command, the public packages, and
// what those import. Internal packages go by their last name, so they may move.
type source struct {
	public  []string
	files   map[string][]*ast.File // by import path
	fset    *token.FileSet
	imports types.Importer
}

func readSource(t *testing.T) source {
	src := source{files: map[string][]*ast.File{}, fset: token.NewFileSet()}
	for name, rest := range goList(t, "-f", "{{.ImportPath}} {{.Name}}", "./...") {
		if rest[0] != "main" && !strings.Contains(name+"/", "/internal/") {
			src.public = append(src.public, name)
		}
	}
	packages := goList(t, append([]string{"-export", "-deps", "-f", `{{.ImportPath}} {{.Export}} {{join .GoFiles " "}}`, "."}, src.public...)...)
	src.imports = importer.ForCompiler(src.fset, "gc", func(name string) (io.ReadCloser, error) { return os.Open(packages[name][0]) })
	for name, rest := range packages {
		if dir, ours := strings.CutPrefix(name, module); ours {
			for _, base := range rest[1:] {
				file, err := parser.ParseFile(src.fset, path.Join(".", dir, base), nil, parser.SkipObjectResolution)
				must(t, err)
				src.files[name] = append(src.files[name], file)
			}
		}
	}
	return src
}

// literals finds the string literals that match pattern, in the package pkg or
// with "" in all, and returns the pattern's one group from each.
func (src source) literals(pkg, pattern string) (found []string) {
	form := regexp.MustCompile(pattern)
	for name, files := range src.files {
		if pkg != "" && path.Base(name) != pkg {
			continue
		}
		for _, file := range files {
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value) // the parser has checked it
					if match := form.FindStringSubmatch(text); match != nil {
						found = append(found, match[1])
					}
				}
			}
		}
	}
	return found
}

// typeNamed checks the package anew, as the compiler exports no private type.
func (src source) typeNamed(t *testing.T, pkg, typeName string) types.Type {
	for name, files := range src.files {
		if path.Base(name) == pkg {
			checked, err := (&types.Config{Importer: src.imports, IgnoreFuncBodies: true}).Check(name, src.fset, files, nil)
			must(t, err)
			if object := checked.Scope().Lookup(typeName); object != nil {
				return object.Type()
			}
		}
	}
	t.Fatalf("there is no type %s.%s; if it has another name now, give this test that", pkg, typeName)
	return nil
}

func goAPI(t *testing.T, src source) (lines []string) {
	short := func(p *types.Package) string { return p.Name() }
	for _, name := range src.public {
		pkg, err := src.imports.Import(name)
		must(t, err)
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
	for i, line := range lines { // the compiler names some results
		lines[i] = regexp.MustCompile(`#rv\d+ `).ReplaceAllString(line, "")
	}
	return lines
}
