package printer

import (
	"errors"

	"github.com/jobfan/jobfan/executor"
)

// ordered prints results in the order of the input. One that comes early takes
// eight bytes of memory while it waits.
type ordered struct {
	*writer
	emit    func(page) error
	next    int    // the index whose turn it is
	waiting []spot // for next and the indices after it
	held    shelf
}

// A spot is where a page lies on the shelf, counted from 1, or one of these.
type spot int64

const (
	notYet         spot = 0
	nothingToPrint spot = -1
)

func (o *ordered) Print(r executor.Result) (err error) {
	p, place := o.page(r), r.Index-o.next
	if place < 0 { // it was retried after its turn
		return o.emit(p)
	}
	o.waiting = append(o.waiting, make([]spot, max(0, place+1-len(o.waiting)))...)
	o.waiting[place] = nothingToPrint
	switch {
	case place == 0:
		err = o.emit(p)
	case !p.empty():
		o.waiting[place], err = o.held.put(p)
	}
	for err == nil && len(o.waiting) > 0 && o.waiting[0] != notYet {
		err = o.advance()
	}
	return err
}

func (o *ordered) advance() error {
	at := o.waiting[0]
	o.next, o.waiting = o.next+1, o.waiting[1:]
	if at == notYet || at == nothingToPrint {
		return nil
	}
	p, err := o.held.take(at)
	if err != nil {
		return err
	}
	return o.emit(p)
}

func (o *ordered) Close() (err error) {
	for err == nil && len(o.waiting) > 0 {
		err = o.advance()
	}
	return errors.Join(err, o.held.close(), o.writer.Close())
}
