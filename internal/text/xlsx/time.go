package xlsx

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// unit returns the letter of a symbol for a part of a date or time, such as h for hh and [h], or "".
func (t token) unit() string {
	if letters := strings.Trim(t.symbol, "[]"); letters != "" && strings.Trim(letters, letters[:1]) == "" && strings.Contains("ymdhs", letters[:1]) {
		return letters[:1]
	}
	return ""
}

func (t token) isTime() bool { return t.unit() != "" }

// isMinutes reports whether the m at a place means minutes: it does after hours, and before seconds.
func (s section) isMinutes(at int) bool {
	for _, t := range slices.Backward(s.tokens[:at]) {
		if t.unit() == "h" {
			return true
		} else if t.isTime() {
			break
		}
	}
	next := slices.IndexFunc(s.tokens[at+1:], token.isTime)
	return next >= 0 && s.tokens[at+1+next].unit() == "s"
}

// showTime fills in the format of a date, a time or a duration, which is a number of days.
func (s section) showTime(days float64, epoch time.Time) (text string, ok bool) {
	const lastDay = 2958465 // in the year 9999
	if days < 0 || days > lastDay {
		return "", false
	}
	decimals := 0
	for _, t := range s.tokens {
		if t.symbol == "0" {
			decimals++
		}
	}
	if decimals > 3 {
		return "", false
	}
	perSecond := int64(math.Pow10(decimals))
	ticks := int64(math.Round(days * secondsPerDay * float64(perSecond)))
	seconds, fraction := ticks/perSecond, fmt.Sprintf("%0*d", decimals, ticks%perSecond)
	when := time.Unix(epoch.Unix()+seconds, 0).UTC()
	for i, t := range s.tokens {
		unit, length := t.unit(), len(strings.Trim(t.symbol, "[]"))
		number := func(n int) string { return fmt.Sprintf("%0*d", min(length, 2), n) }
		switch {
		case t.symbol == "":
			text += t.literal
		case t.symbol == "/" || t.symbol == "." || t.symbol == ",":
			text += t.symbol
		case t.symbol == "0":
			text, fraction = text+fraction[:1], fraction[1:]
		case t.symbol == "am/pm" && !s.foreign:
			text += when.Format("PM")
		case t.symbol[0] == '[' && unit != "y" && unit != "d" && unit != "":
			text += number(int(seconds / map[string]int64{"h": 3600, "m": 60, "s": 1}[unit]))
		case unit == "h" && s.has("am/pm"):
			text += number((when.Hour()+11)%12 + 1)
		case unit == "h":
			text += number(when.Hour())
		case unit == "m" && length <= 2 && s.isMinutes(i):
			text += number(when.Minute())
		case unit == "s":
			text += number(when.Second())
		case unit == "" || when.Before(time.Date(1900, 3, 1, 0, 0, 0, 0, time.UTC)): // Excel takes 1900 for a leap year
			return "", false
		default:
			layout := map[string]string{
				"y": "06", "yy": "06", "yyy": "2006", "yyyy": "2006", "m": "1", "mm": "01", "mmm": "Jan", "mmmm": "January",
				"d": "2", "dd": "02", "ddd": "Mon", "dddd": "Monday",
			}[t.symbol]
			if layout == "" || s.foreign && layout[0] > '9' {
				return "", false
			}
			text += when.Format(layout)
		}
	}
	return text, true
}
