#!/bin/sh
# The replicas' tests start a PostgreSQL cluster of their own. Where there is apt, this installs the server.
set -eu

found() {
    command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1
}

found && exit 0
sh "$(dirname "$0")/apt-install.sh" postgresql && found && exit 0

cat >&2 <<'MESSAGE'
The replicas' tests need PostgreSQL's `initdb` and `pg_ctl` on PATH. No server has to be running.
Install PostgreSQL with your package manager, then run `make test` again. To run every other test:
    .venv/bin/pytest -k "not postgres"
MESSAGE
exit 1
