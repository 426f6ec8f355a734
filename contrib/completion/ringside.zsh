#compdef ringside
# Completes `ringside` in zsh. The program itself says what may come next.
_ringside() {
    local -a typed lines
    typed=("${(@Q)words[2,CURRENT]}")
    if compset -P 1 '--*='; then
        typed[-1]=("${typed[-1]%%=*}" "${typed[-1]#*=}")
    fi
    lines=("${(@f)$(${~words[1]} --complete "${typed[@]}" 2>/dev/null)}")
    case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
    words)
        lines=("${(@)${(@)lines[2,-1]/$'\t'/:}%:}")
        _describe ringside lines
        ;;
    esac
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _ringside "$@"
else
    compdef _ringside ringside
fi
