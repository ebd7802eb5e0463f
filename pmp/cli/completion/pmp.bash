# shellcheck shell=bash
# bash completion for pmp.

_pmp_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# Completes the value of an option; fails if the option takes none.
_pmp_value() {
    case $1 in
    -f | --format)
        _pmp_offer -W 'stacks dump why stalls functions callers tree lines imports threads gil calls
            folded json pprof callgrind dot flamegraph speedscope firefox' ;;
    --trigger)
        _pmp_offer -W 'stall: deadlock blocked: frame: cpu: exit signal'
        [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace ;;
    --stop) _pmp_offer -W 'auto running all never' ;;
    --frames) _pmp_offer -W 'mixed native python' ;;
    --state) _pmp_offer -W 'all running waiting disk cpu queued' ;;
    --on-crash) _pmp_offer -W dump ;;
    --gil) _pmp_offer -W 'held waiting' ;;
    --by) _pmp_offer -W 'thread process wait object task' ;;
    -o | --output | --diff) compopt -o default ;;
    -p | --pid) _pmp_offer -W "$(cd /proc && echo [0-9]*)" ;;
    --debug-dir | --source-dir | --sysroot) compopt -o dirnames ;;
    -F | --freq | -n | --max | -d | --duration | --count | --thread | --module | --focus | --ignore | --depth | \
        --since | --until | --top | --interval | --keep | --rotate | --name) ;;
    *) return 1 ;;
    esac
}

_pmp() {
    local word=$2 previous=$3 i
    COMPREPLY=()

    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif ((COMP_CWORD == i + 1)); then
            _pmp_offer -c
        else
            compopt -o default
        fi
        return
    done

    # bash splits --option=value into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    _pmp_value "$previous" && return

    if [[ $word == -* ]]; then
        _pmp_offer -W '--all --load --check --text --tui --help --version --pid= --name=
            --freq= --max= --duration= --stop= --children --no-children --paused --frames= --kernel --count=
            --libunwind --framepointer --debug-dir= --debuginfod --sysroot= --on-crash= --locals
            --tasks --state= --no-idle --blame --gil= --thread= --module= --focus= --ignore= --depth= --by= --lines --raw
            --since= --until= --source-dir= --diff=
            --format= --output= --top= --group --interval= --trigger= --keep= --rotate='
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    elif [[ " ${COMP_WORDS[*]} " == *" --load "* ]]; then
        compopt -o default
    else
        _pmp_offer -W "$(cd /proc && echo [0-9]*)"
    fi
}

complete -F _pmp pmp
