package xlsx

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// These stand for the formats that follow the settings of the reader's system.
const (
	systemDate = "[$-F800]"
	systemTime = "[$-F400]"
)

// builtIn returns the code of a format that a workbook gives only by its number.
func builtIn(id string) string {
	code, known := map[string]string{
		"": "General", "0": "General", "1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "9": "0%", "10": "0.00%", "11": "0.00E+00",
		"12": "# ?/?", "13": "# ??/??", "14": systemDate, "15": "d-mmm-yy", "16": "d-mmm", "17": "mmm-yy", "18": "h:mm AM/PM",
		"19": "h:mm:ss AM/PM", "20": "h:mm", "21": "h:mm:ss", "22": systemDate + systemTime, "37": "#,##0;(#,##0)", "38": "#,##0;(#,##0)",
		"39": "#,##0.00;(#,##0.00)", "40": "#,##0.00;(#,##0.00)", "45": "mm:ss", "46": "[h]:mm:ss", "47": "mm:ss.0", "48": "##0.0E+0", "49": "@",
	}[id]
	if !known {
		return "[regional format " + id + "]"
	}
	return code
}

// A format is a number format. It is parsed when a cell first uses it.
type format struct {
	code string
	// sections are for positive numbers, negative ones, zero and text.
	sections []section
}

// A section is one of the parts of a format that semicolons separate.
type section struct {
	tokens []token
	// system says that it follows the reader's system, and foreign that it is in a language other than English.
	system, foreign bool
}

// A token is a symbol in lower case, such as 0 or yyyy, or else literal text.
type token struct{ symbol, literal string }

var (
	formatToken = lazyregexp.New(`(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|e[+-]|y+|m+|d+|h+|s+|.`)
	colour      = lazyregexp.New(`^\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]$`)
	// english matches the part of [$€-409] that names a language, or is missing.
	english = lazyregexp.New(`^(0*[0-9a-f]{1,2}09|en(-.*)?|)$`)
)

func (f *format) parse() {
	const longest = 255 // that Excel takes
	f.sections = make([]section, 1)
	if len(f.code) > 4*longest {
		f.sections[0].tokens = []token{{symbol: "too long"}}
		return
	}
	code := cmp.Or(f.code, "General")
	switch lower := strings.ToLower(code); {
	case code == systemDate+systemTime:
		code, f.sections[0].system = "yyyy-mm-dd hh:mm", true
	case strings.HasPrefix(code, systemDate) || strings.HasPrefix(lower, "[$-x-sysdate]"):
		code, f.sections[0].system = "yyyy-mm-dd", true
	case strings.HasPrefix(code, systemTime) || strings.HasPrefix(lower, "[$-x-systime]"):
		code, f.sections[0].system = "hh:mm:ss", true
	}
	for _, text := range formatToken().FindAllString(code, -1) {
		s, lower := &f.sections[len(f.sections)-1], strings.ToLower(text)
		switch {
		case text == ";":
			f.sections = append(f.sections, section{})
		case text[0] == '_' || text[0] == '*' || text[0] == '[' && colour().MatchString(lower): // padding and colour are no text
		case text[0] == '"':
			s.tokens = append(s.tokens, token{literal: strings.Trim(text, `"`)})
		case text[0] == '\\':
			s.tokens = append(s.tokens, token{literal: text[1:]})
		case strings.HasPrefix(text, "[$"):
			currency, language, _ := strings.Cut(text[2:len(text)-1], "-")
			s.tokens, s.foreign = append(s.tokens, token{literal: currency}), !english().MatchString(strings.ToLower(language))
		case text[0] > '~' || text == "T" || strings.Contains(" $-+():!^&'~{}<>=", text):
			s.tokens = append(s.tokens, token{literal: text})
		default:
			s.tokens = append(s.tokens, token{symbol: lower})
		}
	}
}

func (s section) has(symbol string) bool { return slices.Contains(s.tokens, token{symbol: symbol}) }

// around returns the section's text with a value in place of a symbol, and whether that is its only one.
func (s section) around(symbol, value string) (text string, ok bool) {
	for _, t := range s.tokens {
		if text += t.literal; t.symbol == symbol && !ok {
			text, ok = text+value, true
		} else if t.symbol != "" {
			return "", false
		}
	}
	return text, true
}

func (f *format) showText(text string) string {
	if f.sections == nil {
		f.parse()
	}
	if s := f.sections[len(f.sections)-1]; s.has("@") || len(f.sections) == 4 {
		if shown, ok := s.around("@", text); ok {
			return shown
		}
	}
	return text
}

// showNumber reports false if it cannot be sure of the text.
func (f *format) showNumber(n float64, epoch time.Time) (text string, d doubt, ok bool) {
	if f.sections == nil {
		f.parse()
	}
	sections := f.sections
	if sections[len(sections)-1].has("@") {
		sections = sections[:len(sections)-1]
	}
	if math.Abs(n) >= 1e15 && len(strings.Trim(strings.Split(general(n), "E")[0], "-")) > 12 {
		d = manyDigits
	}
	if len(sections) == 0 {
		return general(n), d, true
	} else if slices.ContainsFunc(sections, section.hasCondition) {
		return "", "", false
	}
	s, negative := sections[0], n < 0
	if negative && len(sections) > 1 {
		s, negative = sections[1], false
	} else if n == 0 && len(sections) > 2 {
		s = sections[2]
	}
	switch {
	case slices.ContainsFunc(s.tokens, token.isTime):
		if text, ok = s.showTime(n, epoch); s.system {
			d = localDate
		}
		return text, d, ok
	case s.has("general"):
		text, ok = s.around("general", general(math.Abs(n)))
	default:
		var zero bool
		text, zero, ok = s.showDigits(math.Abs(n))
		negative = negative && !zero
	}
	if negative {
		text = "-" + text
	}
	return text, d, ok
}

// hasCondition reports whether something like [>100] says which numbers the section is for.
func (s section) hasCondition() bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return strings.HasPrefix(t.symbol, "[") && !t.isTime() })
}

// general returns a number with no format. It has all 15 digits that Excel keeps, where a narrow cell shows fewer.
func general(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', 14, 64), 64)
	if size := math.Abs(rounded); size == 0 {
		return "0"
	} else if size >= 1e15 || size < 1e-9 {
		return strconv.FormatFloat(rounded, 'E', -1, 64)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (t token) isDigit() bool { return t.symbol == "0" || t.symbol == "#" || t.symbol == "?" }

// showDigits fills in a format such as #,##0.00, 0% or 0.0E+00, and reports whether n is rounded to zero.
func (s section) showDigits(n float64) (text string, zero, ok bool) {
	// The parts are the whole number, the decimals and the exponent.
	var parts [3][]token
	var digits [3]int
	part, shift, grouped, plus := 0, 0, false, false
	for i, t := range s.tokens {
		switch {
		case t.isDigit():
			digits[part]++
		case t.symbol == "%":
			shift, t = shift+2, token{literal: "%"}
		case t.symbol == "." && part == 0:
			part = 1
			continue
		case (t.symbol == "e+" || t.symbol == "e-") && part < 2 && digits[0] == 1:
			part, plus = 2, t.symbol == "e+"
			continue
		case t.symbol == "," && i > 0 && s.tokens[i-1].literal == "" && part < 2:
			if part == 0 && i+1 < len(s.tokens) && s.tokens[i+1].isDigit() {
				grouped = true
			} else {
				shift -= 3
			}
			continue
		case t.symbol != "":
			return "", false, false
		}
		parts[part] = append(parts[part], t)
	}
	// Rounding is of the 15 decimal digits, and a half goes up, which a float would get wrong.
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(n, 'e', 14, 64), "e")
	exponent, _ := strconv.Atoi(power)
	scaled := func(power int) string {
		exact, _ := new(big.Rat).SetString(mantissa + "e" + strconv.Itoa(power))
		return exact.FloatString(digits[1])
	}
	rounded := scaled(exponent + shift)
	if exponent += shift; part == 2 {
		if rounded = scaled(0); strings.HasPrefix(rounded, "10") {
			rounded, exponent = scaled(-1), exponent+1
		}
	}
	whole, decimals, _ := strings.Cut(rounded, ".")
	if text = fillFromRight(parts[0], whole, grouped); s.has(".") {
		if digits[0] == 0 {
			text += strings.TrimLeft(whole, "0")
		}
		text += "." + fillFromLeft(parts[1], decimals)
	}
	if part == 2 {
		if text += "E"; exponent < 0 {
			text += "-"
		} else if plus {
			text += "+"
		}
		text += fillFromRight(parts[2], strconv.Itoa(max(exponent, -exponent)), false)
	}
	return text, strings.Trim(rounded, "0.") == "", true
}

// fillFromRight puts a digit in each place. The first takes all that are left, and only a 0 shows a leading zero.
func fillFromRight(tokens []token, digits string, grouped bool) (text string) {
	digits = strings.TrimLeft(digits, "0")
	first, placed := slices.IndexFunc(tokens, token.isDigit), 0
	put := func(digit string) {
		if placed++; grouped && placed > 1 && placed%3 == 1 {
			digit += ","
		}
		text = digit + text
	}
	for i, t := range slices.Backward(tokens) {
		if text = t.literal + text; t.symbol == "0" && digits == "" {
			put("0")
		}
		for more := t.isDigit(); more && digits != ""; more = i == first {
			put(digits[len(digits)-1:])
			digits = digits[:len(digits)-1]
		}
	}
	return text
}

// fillFromLeft puts a decimal in each place. Only a 0 shows a trailing zero.
func fillFromLeft(tokens []token, digits string) (text string) {
	digits = strings.TrimRight(digits, "0")
	for _, t := range tokens {
		if text += t.literal; t.isDigit() && digits != "" {
			text, digits = text+digits[:1], digits[1:]
		} else if t.symbol == "0" {
			text += "0"
		}
	}
	return text
}
