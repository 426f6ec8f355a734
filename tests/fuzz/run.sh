#!/usr/bin/env bash
# run.sh BUILD NAME [SECONDS]: runs a fuzz target that has been built. With no SECONDS it tries a fixed list of inputs.
set -euo pipefail
build=$(realpath "$1") name=$2 seconds=${3-}
cd "$(dirname "$0")/../.."

# Each takes a few seconds.
case $name in
agent | link | recording | spool) runs=500 ;;
*) runs=3000 ;;
esac

options=(-max_len=32768 -timeout=300 -close_fd_mask=2 -print_final_stats=1 "-artifact_prefix=$build/findings/$name-")
if [ -n "$seconds" ]; then
    export FUZZ_CORPUS=$build/corpus/$name
    options+=("-max_total_time=$seconds" -len_control=20)
else
    export FUZZ_CORPUS=$build/corpus/$name-fixed FUZZ_FIXED=1
    rm -rf "$FUZZ_CORPUS"
    options+=(-seed=1 "-runs=$runs" -reload=0)
fi
folders=("$FUZZ_CORPUS")
[ -d "tests/fuzz/regressions/$name" ] && folders+=("tests/fuzz/regressions/$name")
mkdir -p "$FUZZ_CORPUS" "$build/findings"

# Older sanitizers cannot cope with the address randomization of newer kernels.
log=$build/findings/$name.log TIMEFORMAT='%0U s + %0S s of CPU'
if ! { time UBSAN_OPTIONS=print_stacktrace=1 setarch --addr-no-randomize "$build/fuzzers/$name" "${options[@]}" \
    "${folders[@]}"; } >"$log" 2>&1; then
    grep -v '^#[0-9]' "$log" >&2
    echo "fuzz: $name found a fault; to see it again, run $build/fuzzers/$name on the file named above" >&2
    exit 1
fi
echo "fuzz: $name: $(sed -nE 's/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/\1 inputs reached \2 edges/p' "$log")" \
    "in $(tail -n 1 "$log")"
