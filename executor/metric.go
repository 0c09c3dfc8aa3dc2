package executor

import (
	"context"
	"fmt"
	"reflect"
	"strconv"

	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// Metric gives the running task a value, which jobfan results shows in the column
// of that name, also while the task goes on. The last value counts.
//
// In a function from [Define], ctx must come from the one that it was given.
// Outside a task of a recorded run, Metric only checks its arguments. A name is
// one line of up to 200 bytes with no "=", and a text one line of up to 1,000;
// the error for any other wraps [ErrInvalid].
func Metric[V ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64 | ~bool | ~string](
	ctx context.Context, name string, value V,
) error {
	var text string
	switch v := reflect.ValueOf(value); { // a String method, such as Duration's, would make a number text
	case v.CanInt():
		text = strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		text = strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		text = strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	default:
		text = fmt.Sprint(value)
	}
	return timerfile.Report(ctx, name, text)
}
