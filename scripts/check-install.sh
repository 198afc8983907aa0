#!/bin/sh
# Installs the last commit outside the checkout, with the newest core dependencies that pyproject.toml
# allows, and runs the demo and the server from there. It compiles every kernel, so it takes minutes.
#
#     sh scripts/check-install.sh PYTHON wheel|git [read-only]
#
# It needs git and curl. Root ignores file modes, so as root `read-only` mounts with Linux's unshare.
set -eu

fail() { echo "check-install: $*" >&2; exit 1; }

case "${2-} ${3-}" in
    "wheel " | "git " | "wheel read-only" | "git read-only") ;;
    *) fail "usage: $0 PYTHON wheel|git [read-only]" ;;
esac
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill "$server"; wait; } || :; chmod -R u+w "$work"; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
unset PYTHONPATH NUMBA_CACHE_DIR
"$1" -m venv "$work/venv"
cd "$work"

package="git+file://$checkout"
if [ "$2" = wheel ]; then
    venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$package"
    package=$(echo dist/*.whl)
fi
venv/bin/pip install --quiet --only-binary :all: "$package"
venv/bin/pip freeze
echo "$(venv/bin/python --version): $(du -sm venv | cut -f1) MB"

export XDG_CACHE_HOME="$work/cache" AFFINET_API_KEY=a-key-for-this-check-only
guard=env
if [ "${3-}" = read-only ]; then
    chmod -R a-w venv
    if [ "$(id -u)" = 0 ]; then
        echo 'mount --bind -o ro venv venv && exec "$@"' > mounted.sh
        guard="unshare --map-root-user --mount sh mounted.sh"
    fi
    $guard test -r venv
    $guard test ! -w venv || fail "the installation is still writable"
fi

ask() {
    route=$1 && shift
    curl --silent --show-error --fail --noproxy '*' -H "Authorization: Bearer $AFFINET_API_KEY" "$url$route" "$@"
}

start() {
    : > server.log
    $guard venv/bin/affinet serve community --port 0 2>> server.log &
    server=$!
    for _ in $(seq 1200); do
        url=$(grep -o -m 1 'http://127.0.0.1:[0-9]*' server.log) && ask /health/ready > /dev/null 2>&1 && return
        kill -0 "$server" || break
        sleep 1
    done
    fail "the server did not start: $(cat server.log)"
}

stop() {
    kill "$server"
    wait "$server" || fail "the server did not stop cleanly: $(cat server.log)"
    server=
}

best() {
    ask '/v1/recommend/items?user_id=newcomer&n=1' | venv/bin/python -c 'import json; print(json.loads(input())[0]["id"])'
}

$guard venv/bin/affinet demo --save community

start
ask / | grep -q '<title>' || fail "the dashboard is missing"
before=$(best)
ask /v1/interactions -d "[{\"user_id\": \"newcomer\", \"item_id\": \"$before\"}]" > /dev/null
after=$(best)
[ "$after" != "$before" ] || fail "a write did not change the recommendation"
stop

start
restarted=$(best)
[ "$restarted" != "$before" ] || fail "a restart lost the write"
stop
! grep Compiling server.log || fail "the second start compiled kernels again"

echo "Passed: $before gave way to $after, and the second start compiled nothing."
