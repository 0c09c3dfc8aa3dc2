package console

import "github.com/rs/zerolog"

// SetLogging chooses what is logged, and in which form. With json, jobfan's
// messages are events of the log too. Call it before the console is shared.
func (c *Console) SetLogging(verbose, json bool) {
	if c.json = json; json {
		c.log = zerolog.New(eventWriter(c.writeLines)).With().Timestamp().Logger()
	} else {
		c.log = zerolog.New(zerolog.ConsoleWriter{
			Out: eventWriter(c.say), NoColor: true, FormatLevel: formatLevel,
			PartsOrder: []string{zerolog.LevelFieldName, zerolog.MessageFieldName},
		})
	}
	c.log = c.log.Level(zerolog.WarnLevel)
	if verbose {
		c.log = c.log.Level(zerolog.DebugLevel)
	}
}

// Logger returns the log. An event with no level is always shown.
func (c *Console) Logger() zerolog.Logger { return c.log }

func formatLevel(level any) string {
	if level == zerolog.LevelWarnValue {
		return "warning:"
	}
	return ""
}

// An eventWriter relies on zerolog making one Write of each event.
type eventWriter func(string)

func (w eventWriter) Write(p []byte) (int, error) {
	w(string(p))
	return len(p), nil
}
