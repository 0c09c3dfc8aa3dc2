package process

import "os"

// ArgumentOverhead is what an argument or a variable takes besides its text: a NUL and a pointer.
const ArgumentOverhead = 1 + 8

// CommandRoom returns how many bytes a command line may be filled with: all of its
// arguments, with ArgumentOverhead for each, and one of them, such as a shell's text.
//
// Where a line ends decides what its task is, so the answer must not follow small changes
// of the environment, or finished work would be done again. An eighth of the usual limit
// is therefore kept for variables, of which a job and set-up lines may add half. Only
// an environment too large for that, or a smaller stack than usual, gives less room.
//
// relayed says that the line goes through a program with limits of its own, such as Apptainer.
func CommandRoom(relayed bool) (all, one int) {
	const (
		usual   = 2 << 20 // more needs a larger stack, which a node may not give
		viaText = 120 << 10
		spare   = 1 << 10
	)
	all, one = ArgumentLimits()
	all = min(all, usual)
	inherited := 0
	for _, pair := range os.Environ() {
		inherited += len(pair) + ArgumentOverhead
	}
	reserve := all / 8
	for reserve < 2*inherited && reserve < all/2 {
		reserve *= 2
	}
	for reserve < inherited+inherited/8 && reserve < all {
		reserve += all / 16
	}
	if all -= reserve; relayed {
		all = min(all, viaText)
	}
	return all, min(all, one) - spare
}
