package strictjson

import "iter"

// Outline yields the place of each bracket, brace, colon and comma of JSON text
// that is not in a string, and how many arrays and objects are open after it.
// It does not check the text, and so is quick and takes no memory at any depth.
func Outline[Text string | []byte](text Text) iter.Seq2[int, int] {
	return func(yield func(at, depth int) bool) {
		depth, quoted := 0, false
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '\\':
				i++
				continue
			case c == '"':
				quoted = !quoted
				continue
			case quoted:
				continue
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				depth--
			case c != ':' && c != ',':
				continue
			}
			if !yield(i, depth) {
				return
			}
		}
	}
}
