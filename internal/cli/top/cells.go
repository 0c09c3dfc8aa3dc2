package top

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
)

// This file has the cells that several tables use.

func stateSpan(state record.State, paused bool) span {
	switch {
	case paused && state == record.Running:
		return styled("paused", yellow)
	case state == record.Succeeded:
		return styled(string(state), green)
	case state == record.Pending, state == record.Running:
		return text(string(state))
	}
	return styled(string(state), red)
}

// fraction is "-" while no task is known.
func fraction(c record.Counts) string {
	if c.Total() == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d", c.Ended(), c.Total())
}

func bar(c record.Counts) span {
	const size = 10
	filled := size * c.Ended() / max(1, c.Total())
	return styled("["+strings.Repeat("=", filled)+strings.Repeat(" ", size-filled)+"]", green)
}

// count is empty for 0.
func count(n int, s style) span {
	if n == 0 {
		return span{}
	}
	return styled(strconv.Itoa(n), s)
}
