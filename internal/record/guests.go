package record

// guestsFile is in a run that several stages share. The run's own Command is that of the first.
const guestsFile = "guests.json"

// SaveGuests records the commands of the other stages, by their names.
func (l *Lead) SaveGuests(guests map[string]Command) error {
	return l.replace(l.path(guestsFile), appendLine(nil, &guests))
}

// Guest returns the command of a stage whose tasks run under another's name. It reports false for any other.
func (p Part) Guest() (Command, bool) {
	var guests map[string]Command
	if !p.Stage.Shared || readJSON(p.Run.path(guestsFile), &guests) != nil {
		return Command{}, false
	}
	command, found := guests[p.Stage.Name]
	return command, found
}
