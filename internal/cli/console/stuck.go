package console

// Printing reports whether a call of Print is under way. If nothing has moved
// for long, that is because nobody takes the output.
func (c *Console) Printing() bool {
	idle := c.printing.TryLock()
	if idle {
		c.printing.Unlock()
	}
	return !idle
}
