package strictjson

import (
	"math/big"
	"strings"
	"testing"
	"time"
)

type (
	withID    struct{ ID int }
	alsoID    struct{ ID int }
	ownFormat struct {
		time.Time
		Name string
	}
	tree struct {
		Children []*tree
		Cache    func() `json:"-"`
	}
)

func (o ownFormat) MarshalJSON() ([]byte, error) { return []byte(`"` + o.Name + `"`), nil }

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string // the JSON, or a part of the error
	}{
		{nil, "null"},
		{"\ufffd", "\"\ufffd\""},
		{tree{Children: []*tree{{}}}, `{"Children":[{"Children":null}]}`},
		{struct{ withID }{withID{1}}, `{"ID":1}`},
		{struct{ N big.Int }{*big.NewInt(7)}, `{"N":7}`},
		{ownFormat{Name: "x"}, `"x"`},

		{map[string]string{"\xff": ""}, "not UTF-8"},
		{[]any{struct{ secret int }{1}}, "secret"},
		{struct{ Err error }{}, "concrete type"},
		{make(chan int), "cannot hold"},
		{struct {
			time.Time
			Name string
		}{}, "only the field that it embeds"},
		{struct {
			withID
			alsoID
		}{}, "two fields that JSON calls ID"},
	} {
		if got, err := Encode(c.value); (err == nil && string(got) != c.want) || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%T: got %s and the error %v, want %s", c.value, got, err, c.want)
		}
	}
}
