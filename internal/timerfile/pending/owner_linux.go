package pending

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// lookUp returns a process and its parent's pid. Birth and parent are 0 if it cannot be seen.
func lookUp(pid int) (o owner, parent int) {
	const parentField, birthField = 1, 19 // after the name, which may hold any byte
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	o.pid = pid
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > birthField {
		parent, _ = strconv.Atoi(fields[parentField])
		o.birth, _ = strconv.ParseUint(fields[birthField], 10, 64)
	}
	return o, parent
}
