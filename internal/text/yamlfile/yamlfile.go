// Package yamlfile reads the YAML files that users write. [Read] is the way in.
//
// It gives a tree of [Node] values that know their lines. No scalar is given a
// type: 1:30:00, 007 and no stay as they were typed. The encoding and the line
// ends make no difference. Nor do spaces and tabs at the end of a line, except
// in a | or > block, which keeps them. A tab may stand wherever a space may,
// but not as indentation. Every fault is a usage error of the form
// "FILE:LINE: cause; cure".
//
// A file holds one document of at most 256 KiB, with 4,000 keys of 100 bytes
// each, nested 20 deep. With its aliases written out, it may have 200,000
// values and 4 MiB of text. Tags (!x) and explicit keys (? x) are refused.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/jobfan/jobfan/internal/text/charset"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// The parser's time grows with the square of the keys, and its memory with
// their length times the depth.
const (
	maxSize      = 256 << 10
	maxKeys      = 4000
	maxKeyLength = 100
	maxDepth     = 20
	maxValues    = 200_000
	maxText      = 4 << 20
)

// Errorf returns a usage error about a line of a file.
func Errorf(file string, line int, format string, args ...any) error {
	return usage.Errorf("%s:%d: %w", file, line, fmt.Errorf(format, args...))
}

// Read is Parse for the file at path, after TrimSpaces. For a missing one, its error is fs.ErrNotExist.
func Read(path string) (*Node, error) {
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	data, _ = TrimSpaces(data)
	return Parse(path, data)
}

// TrimSpaces returns a file without the spaces that end its lines, which only
// blocks would keep, and whether it had any. Tabs stay.
func TrimSpaces(data []byte) (_ []byte, changed bool) {
	var trimmed []byte
	for line := range strings.Lines(charset.Whole(data)) {
		text, ended := strings.CutSuffix(line, "\n")
		kept := strings.TrimRightFunc(text, func(r rune) bool { return r != '\t' && unicode.IsSpace(r) })
		if trimmed, changed = append(trimmed, kept...), changed || kept != text; ended {
			trimmed = append(trimmed, '\n')
		}
	}
	if !changed || len(data) > maxSize { // Parse must see that it is too large
		return data, false
	}
	return trimmed, true
}

// ReadText returns a file's bytes for Parse, or enough of them for it to refuse the file.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	return data, nil
}

// Parse returns the document in data, which errors call name. That of an empty
// file is Null.
func Parse(name string, data []byte) (*Node, error) {
	if len(data) > maxSize {
		return nil, usage.Errorf("%s: larger than the limit of %d KiB; keep long lists and scripts in files of their own", name, maxSize>>10)
	}
	src := &source{name: name}
	for line := range strings.Lines(charset.Whole(data)) {
		src.lines = append(src.lines, strings.TrimSuffix(line, "\n"))
		if strings.Contains(line, "\x00") {
			return nil, Errorf(name, len(src.lines), "this is not text, as it holds a NUL; save the file as plain text in UTF-8")
		}
	}
	tokens, err := src.lex()
	if err != nil {
		return nil, err
	}
	if tokens, err = src.document(tokens); err != nil {
		return nil, err
	}
	if len(tokens) == 0 {
		return &Node{Line: 1}, nil
	}
	if err := src.check(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
		return nil, src.explain(fault.GetToken(), fault.GetMessage())
	} else if err != nil {
		return nil, usage.Errorf("%s: %w", name, err)
	}
	b := builder{name: name, anchors: map[string]ast.Node{}, targets: map[*ast.AliasNode]ast.Node{}}
	return b.build(file.Docs[0].Body, 0)
}
