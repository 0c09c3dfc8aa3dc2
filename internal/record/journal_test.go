package record

import "testing"

func TestEntriesAreEncodedAlikeBothWays(t *testing.T) {
	a := Attempt{Task: 1, Host: "<\n>"}
	for _, e := range []Entry{
		{Start: &a}, {Queue: &a}, {End: &End{Attempt: a, State: Failed}}, {List: &Listing{Complete: true}}, {Close: &Close{}},
	} {
		if got, want := string(appendEntry([]byte("x"), &e)), string(appendLine([]byte("x"), &e)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
