package input

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A place is what the shell's grammar says about one hole.
type place struct {
	quoting quoting
	comment bool
	// refusal says where the hole is and what to do instead, if no quoting is safe.
	refusal string
	// escaped is set after a backslash, and glued wherever plain text would
	// become part of the syntax beside it, as in $x{} and {}>file.
	escaped, glued bool

	// start and end bound the shell word around the hole.
	start, end int
	// operand is set if that word is an argument or a file to redirect, and
	// repeatable if more words can follow it.
	operand, repeatable bool
}

const (
	inArithmetic = "in arithmetic, which can run what it is given: use expr or [ {} -eq 1 ], or if you trust the input, set n={} first and use n"
	elsewhere    = "where it is: set a variable first, as in x={}, and use that"
)

// locate finds the place of the hole at offset in text. path leads from the root to the leaf that holds it.
func locate(path []syntax.Node, text string, offset int) *place {
	at := &place{}
	if _, at.comment = path[len(path)-1].(*syntax.Comment); at.comment {
		return at
	}
	for i := 1; i < len(path) && at.refusal == ""; i++ {
		at.refusal = refuseWithin(path[i-1], path[i])
	}
	// Each command starts unquoted, even inside "$(…)".
	for i, node := range slices.Backward(path) {
		if _, ok := node.(*syntax.Stmt); ok {
			path = path[i:]
			break
		}
	}
	for i := 1; i < len(path) && at.refusal == ""; i++ {
		at.enter(path[i-1], path[i], text)
	}
	before := text[:offset]
	backslashes := len(before) - len(strings.TrimRight(before, `\`))
	at.escaped = backslashes%2 == 1 && at.quoting != inSingle
	at.glued = at.glued || at.escaped || at.quoting == inDollarSingle
	return at
}

// locateAll finds the places of the holes at the offsets, which are in order, in one walk through file.
func locateAll(file *syntax.File, text string, offsets []int) []*place {
	places := slices.Repeat([]*place{{refusal: elsewhere}}, len(offsets))
	var path []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, node)
		switch node.(type) {
		case *syntax.Lit, *syntax.SglQuoted, *syntax.Comment:
			start, end := bounds(node)
			for i, _ := slices.BinarySearch(offsets, start); i < len(offsets) && offsets[i] < end; i++ {
				places[i] = locate(path, text, offsets[i])
			}
		}
		return true
	})
	return places
}

func bounds(node syntax.Node) (start, end int) {
	return int(node.Pos().Offset()), int(node.End().Offset())
}

// refuseWithin refuses the children whose text the shell reads twice, however
// deep in them a hole is.
func refuseWithin(parent, child syntax.Node) string {
	arithmetic := false
	switch n := parent.(type) {
	case *syntax.Redirect:
		if child != n.N && (n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc) {
			return "in a here-document: set x={} before it, and use $x inside"
		}
	case *syntax.CmdSubst:
		if n.Backquotes {
			return "in backquotes: write $(…) instead"
		}
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		arithmetic = true
	case *syntax.ParamExp:
		arithmetic = child == n.Index || n.Slice != nil && child != n.Param
	case *syntax.Assign:
		arithmetic = child == n.Index
	case *syntax.ArrayElem:
		arithmetic = child == n.Index
	}
	if arithmetic {
		return inArithmetic
	}
	return ""
}

// enter follows the shell from parent into child, within one command.
func (at *place) enter(parent, child syntax.Node, text string) {
	switch n := child.(type) {
	case *syntax.Word:
		if _, nested := parent.(*syntax.ParamExp); !nested {
			at.start, at.end = bounds(n)
			at.enterWord(parent, n)
		} else if at.quoting == inDouble {
			at.quoting = inExpansion
		} else if at.quoting != bare {
			at.refusal = elsewhere
		}
	case *syntax.DblQuoted:
		if at.quoting == bare {
			at.quoting = inDouble
		} else {
			at.quoting = inNestedDouble
		}
	case *syntax.SglQuoted:
		start, _ := bounds(n)
		switch {
		case at.quoting != bare, !n.Dollar && strings.HasSuffix(text[:start], "$"):
			at.refusal = elsewhere // shells disagree on what these quotes mean
		case n.Dollar:
			at.quoting = inDollarSingle
		default:
			at.quoting = inSingle
		}
	case *syntax.Lit:
		at.enterLiteral(parent, n)
	}
}

func (at *place) enterWord(parent syntax.Node, word *syntax.Word) {
	switch n := parent.(type) {
	case *syntax.CallExpr:
		at.operand, at.repeatable = word != n.Args[0], true
	case *syntax.WordIter:
		at.repeatable = true
	case *syntax.ArrayElem:
		at.repeatable = n.Index == nil
	case *syntax.Redirect:
		at.operand = true
		if n.Op == syntax.DplOut || n.Op == syntax.DplIn {
			at.refusal = "after >& or <&, where bash expands a word twice: write > {} 2>&1"
		}
	case *syntax.UnaryTest:
		if n.Op == syntax.TsVarSet || n.Op == syntax.TsRefVar {
			at.refusal = inArithmetic
		}
	case *syntax.BinaryTest:
		if slices.Contains([]syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}, n.Op) {
			at.refusal = inArithmetic
		}
	}
}

// enterLiteral sorts out the cases in which the hole's 0 was read as part of
// something other than a word.
func (at *place) enterLiteral(parent syntax.Node, literal *syntax.Lit) {
	switch n := parent.(type) {
	case *syntax.Word, *syntax.DblQuoted:
	case *syntax.Redirect: // {}>file
		at.start, at.end = bounds(literal)
		at.glued, at.repeatable = true, true
	case *syntax.ParamExp: // $x{}
		at.glued = true
		if !n.Short || !syntax.ValidName(literal.Value) || at.quoting == inExpansion || at.quoting == inNestedDouble {
			at.refusal = elsewhere
		}
	default:
		at.refusal = elsewhere
	}
}

// apply makes h fit this place in text. plain says that its word needs no quotes.
func (at *place) apply(h *hole, text string, plain bool) {
	word := text[at.start:at.end]
	h.quote = at.quoting.quote
	redirected := strings.HasPrefix(text[at.end:], "<") || strings.HasPrefix(text[at.end:], ">")
	plainOperand := at.quoting == bare && at.operand && plain && !redirected
	if !at.glued && (plainOperand || at.quoting == inDouble) {
		h.quote = at.quoting.quoteUnlessPlain
	}
	// A backslash would escape the first byte of the quoting. Inside quotes it is
	// text, and is doubled. Outside it only protected the brace, and the shell
	// drops it together with a line break.
	if at.escaped && at.quoting == bare {
		h.before = "\n"
	} else if at.escaped {
		h.before = `\`
	}
	h.between = at.quoting.quote(" ")
	if quote, rest, _ := strings.Cut(word, "0"); at.repeatable && quote == rest && slices.Contains([]string{"", "'", `"`}, quote) {
		h.between = quote + " " + quote
	} else if at.quoting == inDouble {
		h.between = " "
	}
}
