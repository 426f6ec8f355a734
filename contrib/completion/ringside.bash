# shellcheck shell=bash
# Completes `ringside` in bash. The program itself says what may come next.
_ringside() {
    local program=${1/#\~\//$HOME/} lines
    mapfile -t lines < <("$program" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    COMPREPLY=()
    case ${lines[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words)
        lines=("${lines[@]:1}")
        COMPREPLY=("${lines[@]%%$'\t'*}")
        ;;
    esac
}
complete -F _ringside ringside
