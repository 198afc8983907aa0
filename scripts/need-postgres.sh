#!/bin/sh
# The replicas' tests start a PostgreSQL cluster of their own. Where there is apt, this installs the server.
set -eu

found() {
    command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1
}

found && exit 0

if command -v apt-get >/dev/null; then
    echo "Installing PostgreSQL with apt, for the replicas' tests."
    [ "$(id -u)" = 0 ] && as_root=env || as_root=sudo
    $as_root sh -c 'apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql' &&
        found && exit 0
fi

cat >&2 <<'MESSAGE'
The replicas' tests need PostgreSQL's `initdb` and `pg_ctl` on PATH. No server has to be running.
Install PostgreSQL with your package manager, then run `make test` again. To run every other test:
    .venv/bin/pytest -k "not postgres"
MESSAGE
exit 1
