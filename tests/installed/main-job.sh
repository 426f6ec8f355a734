#!/bin/sh
# Uses the Ringside that PATH and pkg-config find, as a new user would: events, symbols, a profile and the dashboard.
# `make installcheck` runs it. It needs cc, pkg-config and curl, and starts a server of its own.
#
#   --no-dashboard  the server was built with --disable-web
#   --server URL    use this one, with RINGSIDE_SOCKET and RINGSIDE_TOKEN
set -eu

here=$(dirname "$0")
folder=$(mktemp -d)
children=
# shellcheck disable=SC2086 # a list
trap 'kill $children 2>/dev/null || true; wait; rm -r "$folder"' EXIT
trap 'exit 1' INT TERM

fail() {
    echo "main-job: $*" >&2
    exit 1
}

# wait_for WHAT COMMAND...
wait_for() {
    what=$1
    shift
    deadline=$(($(date +%s) + ${TEST_PATIENCE_SECONDS:-60}))
    until "$@"; do
        [ "$(date +%s)" -lt "$deadline" ] || fail "gave up waiting for $what; the last reply: $(cat "$folder/reply")"
        sleep 0.1
    done
    echo "ok: $what"
}

# in_background FILE COMMAND...
in_background() {
    file=$folder/$1
    shift
    : >"$file"
    "$@" >"$file" &
    children="$! $children"
}

reply_has() {
    curl --silent --show-error --noproxy '*' --user ":$RINGSIDE_TOKEN" "$url$1" >"$folder/reply" &&
        grep -qF "$2" "$folder/reply"
}

compile() {
    # shellcheck disable=SC2046 # a list
    cc -g "$1" -o "$folder/$2" $(pkg-config --cflags --libs ringside) \
        "-Wl,-rpath,$(pkg-config --variable=libdir ringside)"
}

start_server() {
    for name in $(env | sed -n 's/^\(RINGSIDE_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
    export RINGSIDE_SOCKET="$folder/agent.sock" RINGSIDE_TOKEN="installed-$$" XDG_RUNTIME_DIR="$folder"
    in_background server ringside serve --listen 127.0.0.1:0 --data-dir "$folder/data"
    wait_for "the server" grep -q http:// "$folder/server"
    url=$(grep -o 'http://[0-9.:]*' "$folder/server" | head -n 1)
}

: >"$folder/reply"
if [ "${1-}" = --server ]; then url=$2; else start_server; fi
export RINGSIDE_CONNECT_TIMEOUT=60s
compile "$here/../programs/shop_example.c" shop
compile "$here/busy.c" busy

in_background events curl --silent --no-buffer --noproxy '*' --user ":$RINGSIDE_TOKEN" "$url/v1/events?process=shop"
wait_for "a session" reply_has /v1/sessions '"running"'
"$folder/shop"
wait_for "the example's event" grep -qF '"fields":{"id":42,"customer":"Ada","total":9.5}' "$folder/events"

in_background addresses ringside run "$folder/busy"
wait_for "ringside run" grep -q 0x "$folder/addresses"
read -r generated native <"$folder/addresses"
wait_for "a generated symbol" reply_has "/v1/processes/busy/symbols/$generated" '"name":"generated_method"'
wait_for "a native symbol" reply_has "/v1/processes/busy/symbols/$native" '"name":"keep_busy"'
wait_for "a profile" reply_has "/v1/processes/busy/profile?seconds=1&format=folded" 'main;keep_busy'

if [ "${1-}" != --no-dashboard ]; then
    wait_for "the dashboard" reply_has / app.js
    wait_for "its script" reply_has /app.js v1/
fi
