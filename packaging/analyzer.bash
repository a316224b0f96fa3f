# shellcheck shell=bash
# Bash completion for libprof's analyzer. The words come from its --help, so they are never out of date.

# _analyzer_section HEADING: the first words of that part of the help.
_analyzer_section() {
    "${words[0]}" --help | sed -n "/^$1/,/^\$/s/^  \([a-z-]*\) .*/\1/p"
}

_analyzer_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_analyzer() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split index command=
    _init_completion -s || return
    for ((index = 1; index < cword; index++)); do
        if [[ ${words[index]} == -- ]]; then
            # Readline splits words at "=", so its own count may be higher.
            while [[ ${COMP_WORDS[index]} != -- ]]; do ((index++)); done
            _command_offset $((index + 1))
            return
        fi
    done
    ((cword > 1)) && _analyzer_section Commands | grep -qxF -- "${words[1]}" && command=${words[1]}

    case $prev in
    --metric) _analyzer_offer "$(_analyzer_section Metrics)" ;;
    --histogram) _analyzer_offer "$(_analyzer_section Histograms)" ;;
    --max | --tolerance)
        _analyzer_offer "$(_analyzer_section Metrics | sed 's/$/=/')"
        compopt -o nospace 2>/dev/null
        ;;
    --pid) _analyzer_offer "$(cd /proc && echo [0-9]*)" ;;
    --sysroot | --debug-dir | --ledger-dir | --keep) _filedir -d ;;
    *)
        if [[ $cur == -* ]]; then
            _analyzer_offer "--help $("${words[0]}" ${command:+"$command"} --help | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')"
        elif [[ $command == top || $command == attach ]]; then
            _analyzer_offer "$(cd /proc && echo [0-9]*)"
        else
            ((cword > 1)) || _analyzer_offer "$(_analyzer_section Commands)"
            _filedir
        fi
        ;;
    esac
}

complete -F _analyzer analyzer
