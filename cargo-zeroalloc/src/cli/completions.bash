complete -r zeroalloc

# Remember what completes Cargo's other commands. bash-completion loads that on demand.
if ! complete -p cargo &>/dev/null && declare -F _completion_loader >/dev/null; then
    _completion_loader cargo || true
fi
if [[ $(complete -p cargo 2>/dev/null) =~ -F\ ([^ ]+) && ${BASH_REMATCH[1]} != _zeroalloc_in_cargo ]]; then
    _zeroalloc_other_commands=${BASH_REMATCH[1]}
fi

_zeroalloc_in_cargo() {
    local at=1
    if [[ ${COMP_WORDS[0]} == *cargo-zeroalloc ]]; then
        at=0
    elif [[ ${COMP_WORDS[1]} == +* ]]; then
        at=2
    fi
    if ((COMP_CWORD > at)) && [[ $at == 0 || ${COMP_WORDS[at]} == zeroalloc ]]; then
        local words=(zeroalloc "${COMP_WORDS[@]:at+1}") current=$((COMP_CWORD - at))
        local COMP_WORDS=("${words[@]}") COMP_CWORD=$current
        _zeroalloc zeroalloc "$2" "$3"
    elif [[ -n ${_zeroalloc_other_commands-} ]]; then
        "$_zeroalloc_other_commands" "$@"
    elif ((COMP_CWORD == at)) && [[ -n $2 && zeroalloc == "$2"* ]]; then
        COMPREPLY=(zeroalloc)
    fi
}

complete -F _zeroalloc_in_cargo -o bashdefault -o default cargo cargo-zeroalloc
