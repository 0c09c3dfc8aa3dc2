package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/gang/kv"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A kvVerb is one operation of the gang's store. It returns what to print.
type kvVerb struct {
	name, operands, summary string
	least, most             int
	do                      func(ctx context.Context, store *kv.Client, args []string) ([]byte, error)
}

var kvVerbs = []kvVerb{
	{"set", "KEY [VALUE]", "store a value", 1, 2, kvSet},
	{"get", "KEY", "wait for the key, and print exactly its value", 1, 1, kvGet},
	{"add", "KEY N", "add N to a counter, and print the sum", 2, 2, kvAdd},
	{"cas", "KEY OLD [NEW]", "set NEW if the key holds OLD ('' if unset), or else exit 1", 2, 3, kvSwap},
	{"barrier", "NAME N", "wait until N callers wait at NAME", 2, 2, kvBarrier},
	{"init", "KEY [NUMBER...]", "wait for all workers, and keep the first one's vector", 1, math.MaxInt, kvSend((*kv.Client).Init)},
	{"push", "KEY [NUMBER...]", "wait for all workers' gradients, and apply their sum", 1, math.MaxInt, kvSend((*kv.Client).Push)},
	{"push-async", "KEY [NUMBER...]", "apply a gradient at once", 1, math.MaxInt, kvSend((*kv.Client).PushAsync)},
	{"pull", "KEY", "print a vector", 1, 1, kvPull},
	{"command", "ID [BODY]", `0 sets the optimizer, as in {"name":"sgd","lr":0.1}`, 1, 2, kvControl},
}

func kvCommand(con *console.Console) *command {
	c := &common{con: con}
	var about strings.Builder
	about.WriteString("Works inside a member of a gang. A part in [brackets] that is left out is read from stdin.\n\nVerbs:")
	for _, v := range kvVerbs {
		fmt.Fprintf(&about, "\n  %-28s%s", v.name+" "+v.operands, v.summary)
	}
	cmd := &command{
		name: "kv", summary: "use a gang's store from one of its members", synopsis: "VERB KEY ...", about: about.String(),
		examples: [2]string{`jobfan kv barrier loaded "$JOBFAN_SIZE"`, `shard=$(jobfan kv add next-shard 1)`},
		verbatim: true, // so that a value may start with a dash
		common:   c, flags: options.New(c.flagSet(), commonGroup).Without("dir"),
	}
	cmd.action = func(ctx context.Context, operands []string) (err error) {
		output := []byte(cmd.help())
		// As a key, --help would make get wait for ever.
		if len(operands) != 2 || (operands[1] != "--help" && operands[1] != "-h") {
			output, err = callStore(ctx, operands)
		}
		if _, dead := errors.AsType[*kv.DeadError](err); dead {
			con.Sayf("%v", err)
			return errTasksFailed
		} else if err != nil {
			return err
		}
		return con.Print(func(stdout, _ io.Writer) error {
			_, err := stdout.Write(output)
			return err
		})
	}
	return cmd
}

func callStore(ctx context.Context, operands []string) ([]byte, error) {
	var names []string
	for _, v := range kvVerbs {
		names = append(names, v.name)
	}
	if len(operands) == 0 {
		return nil, usage.Errorf("name one of the verbs: %s", strings.Join(names, ", "))
	}
	i := slices.Index(names, operands[0])
	if i < 0 {
		return nil, usage.Errorf("there is no verb %.40q; the verbs: %s", operands[0], strings.Join(names, ", "))
	}
	verb, args := kvVerbs[i], operands[1:]
	if len(args) < verb.least || len(args) > verb.most {
		return nil, usage.Errorf("write: jobfan kv %s %s, with quotes around a part that holds blanks", verb.name, verb.operands)
	}
	store, err := kv.FromEnvironment()
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return verb.do(ctx, store, args)
}

// argsOrStdin returns the words, or stdin if there are none.
func argsOrStdin(words []string) ([]byte, error) {
	if len(words) > 0 {
		return []byte(strings.Join(words, " ")), nil
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, kv.MaxValue+1))
	if len(data) > kv.MaxValue {
		return nil, usage.Errorf("stdin holds more than the %d MiB that a value may take; split it, or pass a file's path", kv.MaxValue>>20)
	}
	return data, err
}

func wholeNumber(name, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, usage.Errorf("%s must be a whole number of at most 64 bits, not %.40q", name, text)
	}
	return n, nil
}

func kvSet(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	value, err := argsOrStdin(args[1:])
	if err != nil {
		return nil, err
	}
	return nil, store.Set(ctx, args[0], value)
}

func kvGet(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	return store.Get(ctx, args[0])
}

func kvAdd(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	delta, err := wholeNumber("N", args[1])
	if err != nil {
		return nil, err
	}
	sum, err := store.Add(ctx, args[0], int64(delta))
	return fmt.Appendln(nil, sum), err
}

func kvSwap(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	value, err := argsOrStdin(args[2:])
	if err != nil {
		return nil, err
	}
	swapped, err := store.CompareAndSwap(ctx, args[0], []byte(args[1]), value)
	if err == nil && !swapped {
		err = passedStatus(exitFailed)
	}
	return nil, err
}

func kvBarrier(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	n, err := wholeNumber("N", args[1])
	if err != nil {
		return nil, err
	}
	return nil, store.Barrier(ctx, args[0], n)
}

func kvSend(send func(*kv.Client, context.Context, string, []float64) error) func(context.Context, *kv.Client, []string) ([]byte, error) {
	return func(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
		if strings.HasPrefix(args[0], "--") {
			return nil, usage.Errorf("%.40q looks like a flag, but the vector's key comes here; to push without waiting, use the verb push-async", args[0])
		}
		text, err := argsOrStdin(args[1:])
		if err != nil {
			return nil, err
		}
		numbers, err := kv.ParseNumbers(string(text))
		if err != nil {
			return nil, err
		}
		return nil, send(store, ctx, args[0], numbers)
	}
}

func kvPull(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	numbers, err := store.Pull(ctx, args[0])
	return append(kv.FormatNumbers(numbers, " "), '\n'), err
}

func kvControl(ctx context.Context, store *kv.Client, args []string) ([]byte, error) {
	id, err := wholeNumber("ID", args[0])
	if err != nil {
		return nil, err
	}
	body, err := argsOrStdin(args[1:])
	if err != nil {
		return nil, err
	}
	return nil, store.Command(ctx, id, body)
}
