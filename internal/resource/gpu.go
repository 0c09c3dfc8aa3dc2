package resource

import (
	"math"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

var (
	gpuCountForm = lazyregexp.New(`^(\d{1,6}(\.\d{1,18})?|\.\d{1,18})$`)
	gpuTypeForm  = lazyregexp.New(`^[\w.+-]+$`)
)

// isGPUGres reports whether one entry of a gres asks for GPUs.
func isGPUGres(entry string) bool {
	name, _, _ := strings.Cut(withoutGresPrefix(entry), ":")
	return name == "gpu"
}

// withoutGresPrefix takes off what squeue prints before a gres, and sbatch reads too.
func withoutGresPrefix(entry string) string {
	return strings.TrimPrefix(strings.TrimPrefix(entry, "gres:"), "gres/")
}

// splitGPUs cuts one entry of a GPU option into its count and all that comes
// before the count. It is not ok for an entry that is malformed or, in a gres,
// is about something else.
func splitGPUs(key, entry string) (head string, count float64, ok bool) {
	if key == "gres" && !isGPUGres(entry) {
		return "", 0, false
	}
	cut := strings.LastIndexByte(entry, ':') + 1
	head, last := entry[:cut], entry[cut:]
	switch {
	case gpuCountForm().MatchString(last):
		count, _ = strconv.ParseFloat(last, 64)
		return head, count, count < 1 || count == math.Trunc(count)
	case key == "gres" && (isGPUGres(last) || gpuTypeForm().MatchString(last) && strings.Count(withoutGresPrefix(entry), ":") == 1):
		return entry + ":", 1, true // "gpu" and "gpu:a100" mean one
	}
	return "", 0, false
}

func countGPUs(key, value string) (total float64) {
	for entry := range strings.SplitSeq(value, ",") {
		if _, count, ok := splitGPUs(key, entry); ok {
			total += count
		}
	}
	return total
}

// scaleGPUs rewrites the value of a GPU option to the whole GPUs that hold the
// given number of slots.
func scaleGPUs(key, value string, slots int) string {
	entries := strings.Split(value, ",")
	for i, entry := range entries {
		head, count, ok := splitGPUs(key, entry)
		if !ok {
			continue
		}
		need := count * float64(slots)
		if 0 < count && count < 1 {
			// A slot cannot span two GPUs, so at 0.4 each GPU holds two.
			const roundingSlack = 1e-9
			need = math.Ceil(float64(slots) / math.Floor(1/count+roundingSlack))
		}
		entries[i] = head + strconv.FormatFloat(need, 'f', 0, 64)
	}
	return strings.Join(entries, ",")
}
