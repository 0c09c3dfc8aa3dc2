package latebound

import "testing"

func TestFill(t *testing.T) {
	const text = "{#} " + Number + "-" + Slot
	if known, unknown := Fill(text, 12, 3), Fill(text, 12, 0); known != "{#} 12-3" || unknown != "{#} 12-{%}" {
		t.Errorf("got %q and %q", known, unknown)
	}
}

func TestValid(t *testing.T) {
	for text, want := range map[string]bool{"": true, Number + Slot: true, "\x00": false, "\x00x": false, "\x00" + Slot: false} {
		if Valid(text) != want {
			t.Errorf("Valid(%q) is %v", text, !want)
		}
	}
}

func TestPaddedSlot(t *testing.T) {
	for slot, want := range map[int]string{7: "7 007", 42: "42 042", 100: "100 100", 1234: "1234 1234"} {
		if got := Fill(PaddedSlot(1)+" "+PaddedSlot(3), 1, slot); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
