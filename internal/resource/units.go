package resource

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

const (
	megabyte = 1 << 20
	day      = 24 * time.Hour

	// No machine comes near these, and arithmetic on them cannot overflow.
	mostMemory = 1 << 56
	mostTime   = 36500 * day
)

var (
	memoryUnits = map[string]int64{"K": 1 << 10, "": megabyte, "M": megabyte, "G": 1 << 30, "T": 1 << 40}
	memoryForm  = lazyregexp.New(`^(\d+)(?:([KMGTkmgt])[Bb]?)?$`)
	timeForm    = lazyregexp.New(`^(?:(\d+)-)?(\d+(?::\d+){0,2})$`)
)

// parseMemory reads a size as Slurm does: a whole number of megabytes, or of
// K, M, G or T, which are powers of 1024. It returns bytes, rounded up to
// whole megabytes.
func parseMemory(text string) (bytes int64, ok bool) {
	m := memoryForm().FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	unit := memoryUnits[strings.ToUpper(m[2])]
	n, err := strconv.ParseInt(m[1], 10, 64)
	if err != nil || n > mostMemory/unit {
		return 0, false
	}
	return megabytes(n*unit) * megabyte, true
}

// FormatMemory writes a size as sbatch reads it, rounded up to whole megabytes,
// in the largest unit that is exact: "1536M", "4G".
func FormatMemory(bytes int64) string {
	switch n := megabytes(bytes); {
	case n <= 0:
		return "0"
	case n%(1<<20) == 0:
		return fmt.Sprint(n>>20, "T")
	case n%(1<<10) == 0:
		return fmt.Sprint(n>>10, "G")
	default:
		return fmt.Sprint(n, "M")
	}
}

func megabytes(bytes int64) int64 {
	return (min(bytes, math.MaxInt64-megabyte) + megabyte - 1) / megabyte
}

// ParseTime reads a duration as Slurm does: M, M:S, H:M:S, D-H, D-H:M or
// D-H:M:S. An unlimited one is 0.
func ParseTime(text string) (d time.Duration, ok bool) {
	switch strings.ToUpper(text) {
	case "UNLIMITED", "INFINITE", "-1":
		return 0, true
	}
	m := timeForm().FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	fields := strings.Split(m[2], ":")
	units := []time.Duration{day, time.Hour, time.Minute, time.Second}
	switch {
	case m[1] != "":
		fields = append([]string{m[1]}, fields...)
	case len(fields) == 3:
		units = units[1:]
	default:
		units = units[2:]
	}
	for i, field := range fields {
		n, err := strconv.ParseInt(field, 10, 64)
		if err != nil || n > int64((mostTime-d)/units[i]) {
			return 0, false
		}
		d += time.Duration(n) * units[i]
	}
	return d, true
}

// FormatTime writes a duration as sbatch reads it, rounded up to whole
// seconds: "1:30:00", "2-00:00:00".
func FormatTime(d time.Duration) string {
	d = min(max(d, 0), mostTime) + time.Second - 1
	days, hours, minutes, seconds := d/day, d%day/time.Hour, d%time.Hour/time.Minute, d%time.Minute/time.Second
	if days > 0 {
		return fmt.Sprintf("%d-%02d:%02d:%02d", days, hours, minutes, seconds)
	}
	return fmt.Sprintf("%d:%02d:%02d", hours, minutes, seconds)
}
