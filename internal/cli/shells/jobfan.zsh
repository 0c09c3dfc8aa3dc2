#compdef jobfan
# Completion for jobfan in zsh. It evaluates neither the typed line nor the answers.

_jobfan() {
	local answer
	local -a answers described
	answers=("${(@f)$(command jobfan complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
	[[ $answers[1] == words ]] || compset -P '--[^=]#='
	case $answers[1] in
	files) _files ;;
	directories) _files -/ ;;
	programs) _command_names -e ;;
	words)
		for answer in "${(@)answers[2,-1]}"; do
			# To _describe, a colon starts the description and a backslash escapes.
			described+=("${${${answer%%$'\t'*}//\\/\\\\}//:/\\:}${${answer#*$'\t'}:+:${answer#*$'\t'}}")
		done
		_describe jobfan described
		;;
	esac
}

if [[ $funcstack[1] == _jobfan ]]; then
	_jobfan "$@" # loaded from $fpath
else
	compdef _jobfan jobfan
fi
