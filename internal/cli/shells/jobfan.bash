# Completion for jobfan in bash. It evaluates neither the typed line nor the answers.

# _jobfan_split sets its caller's words from the line up to the cursor, without
# their quoting. quote is the one that is still open, and escaped says that the
# line ends in a backslash. COMP_WORDS will not do: it is also split at = and :.
_jobfan_split() {
	local line=${COMP_LINE:0:COMP_POINT} char word='' started='' i
	for ((i = 0; i < ${#line}; i++)); do
		char=${line:i:1}
		if [[ $escaped ]]; then
			word+=$char escaped=''
		elif [[ $char == \\ && $quote != \' ]]; then
			escaped=1
		elif [[ $char == "$quote" ]]; then
			quote=''
		elif [[ ! $quote && $char == [\'\"] ]]; then
			quote=$char
		elif [[ ! $quote && $char == [[:space:]] ]]; then
			[[ ! $started ]] || words+=("$word")
			word='' started=''
			continue
		else
			word+=$char
		fi
		started=1
	done
	words+=("$word")
}

_jobfan() {
	local words=() quote='' escaped='' typed=$2 current kind answer
	_jobfan_split
	current=${words[${#words[@]} - 1]}
	[[ ! $escaped ]] || typed=${typed%\\}
	COMPREPLY=()
	{
		read -r kind
		while IFS=$'\t' read -r answer _; do
			answer=${answer#"$current"}
			# What is added must stay text in the quote that it lands in.
			case $quote in
			\') [[ $answer != *\'* ]] || continue ;;
			\") [[ $answer != *[\"\$\`\\!]* ]] || continue ;;
			*) [[ ! $answer ]] || printf -v answer %q "$answer" ;;
			esac
			COMPREPLY+=("$typed$answer")
		done
	} < <(command jobfan complete -- "${words[@]:1}" 2>/dev/null)

	# bash 3 has no compopt, and offers files whenever there is no answer.
	case $kind in
	words) compopt +o default 2>/dev/null ;;
	directories) compopt +o default -o dirnames 2>/dev/null ;;
	programs)
		compopt -o filenames 2>/dev/null
		while IFS= read -r answer; do COMPREPLY+=("$answer"); done < <(compgen -c -- "$current")
		;;
	esac
	return 0
}

complete -o default -F _jobfan jobfan
