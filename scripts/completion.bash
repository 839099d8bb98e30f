# shellcheck shell=bash
# Completion for all of opscope's commands. Options come from each command's --help.

_opscope_values() {
	case $1 in
	*--event | *--events | opctl-e | opcontrol-e | operf-e | ocount-e) ophelp 2>/dev/null | sed -n 's/: (counter:.*//p' ;;
	opctl--callgraph | opcontrol--callgraph | operf--callgraph | opscoped--callgraph) echo auto dwarf fp ;;
	*--cpu-type | ophelp-c) ophelp --list-cpu-types 2>/dev/null ;;
	*--sampler) echo auto perf ptrace ;;
	*--separate) echo none thread cpu all ;;
	*--keep-images) echo none names auto full ;;
	*--unset) echo event cpu-type frequency callgraph sampler separate cpu image idle vmlinux window keep-images buffer-size stack-bytes max-memory \
		cgroup resolution max-size max-age group ;;
	*--by) echo app image symbol file line cgroup host time ;;
	*--sort) echo sample image app-name symbol debug vma ;;
	*--merge) echo cpu lib tid tgid unitmask all ;;
	*--demangle) echo none normal smart ;;
	opreport--format) echo text json csv xml folded svg pprof html ;;
	ophelp--format) echo text json xml ;;
	*--format) echo text json ;;
	esac
}

_opscope() {
	# shellcheck disable=SC2034 # _init_completion sets all of them
	local cur prev words cword split name=${1##*/} choices
	_init_completion -s -n : || return

	choices=$(_opscope_values "$name$prev")
	if [[ -n $choices ]]; then
		mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
	elif [[ $split == true ]]; then
		_filedir
	elif [[ $cur == -* ]]; then
		choices=$("$1" --help | sed -nE 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p')
		mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
	elif [[ $cur == archive:* ]]; then
		cur=${cur#archive:}
		_filedir
	else
		if [[ $name == @(opreport|opannotate|oparchive|opgprof) ]]; then
			choices="archive: session: session-exclude: image: image-exclude: lib-image: event: count: unit-mask:
				comm: tgid: tid: cpu: since: until: cgroup: host:"
			mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
		fi
		_filedir
	fi
	if [[ ${COMPREPLY[0]-} == *: ]]; then
		compopt -o nospace 2>/dev/null
	fi
	return 0
}

complete -F _opscope opctl opcontrol operf ocount opscoped opimport opreport opannotate oparchive opgprof ophelp opserve
