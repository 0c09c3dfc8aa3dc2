package blocks

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// deal reads all of the input, and gives its blocks in turn to temporary files, one for each of the rule's Hands.
func (in *Input) deal() error {
	for i := 0; ; i = (i + 1) % in.cutter.Hands {
		if empty, err := in.cutter.exhausted(); empty || err != nil {
			return in.explain(err)
		}
		if i == len(in.hands) {
			f, err := os.CreateTemp("", "jobfan-")
			if err != nil {
				return cannotDeal(err)
			}
			_ = os.Remove(f.Name()) // so that it goes however this process ends
			in.hands = append(in.hands, f)
		}
		to := &sink{to: in.hands[i]}
		if err := in.cutter.next(to); to.err != nil {
			return cannotDeal(to.err)
		} else if err != nil {
			return in.explain(err)
		}
	}
}

func cannotDeal(err error) error {
	return fmt.Errorf("cannot keep the input for its jobs: %w; name a roomy directory in TMPDIR", err)
}

// take writes the next block, without the header, and returns its place.
func (in *Input) take(to io.Writer) (from int64, err error) {
	if len(in.hands) == 0 {
		from = in.cutter.offset
		return from, in.cutter.next(to)
	}
	hand := in.hands[0]
	size, err := io.Copy(to, io.NewSectionReader(hand, 0, unlimited))
	in.hands, in.dealt = in.hands[1:], in.dealt+size
	return in.dealt - size, errors.Join(err, hand.Close())
}
