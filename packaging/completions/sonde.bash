# shellcheck shell=bash
# Completion for bash. 'sonde help complete' describes the answers.

_sonde() {
	local typed=${COMP_LINE:0:COMP_POINT} words answer kind start candidate

	# COMP_WORDS will not do: it is also split at = and :, which flags and events contain.
	# shellcheck disable=SC2162 # a backslash keeps a space inside its word
	read -a words <<<"$typed"
	[[ $typed != *[^\\][[:space:]] ]] || words+=('')
	mapfile -t answer < <("${1/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
	read -r kind start <<<"${answer[0]}"

	COMPREPLY=()
	if [[ $kind == words ]]; then
		for candidate in "${answer[@]:1}"; do
			candidate=${candidate%%$'\t'*}
			COMPREPLY+=("${candidate:${#words[-1]}-${#2}}")
		done
	elif [[ $kind == command ]] && ((start == ${#words[@]} - 1)); then
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -c -- "$2")
	else
		compopt -o default
	fi
}

complete -F _sonde sonde
