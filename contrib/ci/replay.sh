#!/usr/bin/env bash
# The three steps of a CI pipeline for a compiler: collect in shards, merge, and replay. README.md explains them.
set -euo pipefail

ringside=${RINGSIDE:-ringside}
work=${REPLAY_FOLDER:-replay}

usage() {
    cat >&2 <<'END'
Usage: replay.sh collect SHARD SHARDS LIST COMMAND...   Run COMMAND on this shard's lines of the file LIST
       replay.sh merge SHARDS                           Join the shards, less duplicates and crashes
       replay.sh replay [OPTION]...                     Replay the result, with these options of `ringside replay`
END
    exit 64
}

fail() {
    echo "replay.sh: $*" >&2
    exit 1
}

# Runs inside `ringside collect`. An input that fails or crashes is in the collection, and does not end it.
compile_each() {
    local input
    while IFS= read -r input; do
        "$@" "$input" </dev/null || echo "replay.sh: $input ended with status $?" >&2
    done
}

collect() {
    [[ $# -ge 4 && $1 =~ ^[1-9][0-9]*$ && $2 =~ ^[1-9][0-9]*$ && $1 -le $2 ]] || usage
    local shard=$1 shards=$2 list=$3 summary
    shift 3
    mkdir -p "$work"
    awk -v shard="$shard" -v shards="$shards" 'NF && count++ % shards == shard - 1' "$list" >"$work/shard-$shard.txt"
    "$ringside" collect --output "$work/shard-$shard.rsc" -- "$BASH" "$0" compile-each "$@" <"$work/shard-$shard.txt"
    summary=$("$ringside" collection show --json "$work/shard-$shard.rsc")
    [[ $summary == *'"dropped":0,'* ]] || fail "shard $shard dropped compilations"
    [[ $summary != *'"contexts":0,'* || ! -s $work/shard-$shard.txt ]] || fail "shard $shard recorded nothing"
}

merge() {
    [[ $# = 1 && $1 =~ ^[1-9][0-9]*$ ]] || usage
    local shard files=()
    for ((shard = 1; shard <= $1; shard++)); do
        files+=("$work/shard-$shard.rsc")
    done
    "$ringside" collection merge --dedup --output "$work/merged.rsc" "${files[@]}"
    # What crashed when it was recorded would fail every replay, so it is set aside for somebody to look at.
    "$ringside" collection filter --outcome crashed,unfinished --output "$work/crashes.rsc" "$work/merged.rsc"
    "$ringside" collection filter --outcome compiled,failed --output "$work/merged.rsc" "$work/merged.rsc"
}

replay() {
    local status=0
    "$ringside" replay --junit "$work/junit.xml" "$@" "$work/merged.rsc" || status=$?
    # A query that is missing says that the collection is old, and not that the compiler is wrong.
    [ "$status" != 3 ] || echo "replay.sh: some queries were not recorded; collect again soon" >&2
    [ "$status" = 3 ] || return "$status"
}

case ${1:-} in
collect | merge | replay) "$@" ;;
compile-each) compile_each "${@:2}" ;;
*) usage ;;
esac
