#!/bin/sh
# The dashboard's tests drive the `chromium` on PATH. Where there is apt, this installs it.
set -eu

command -v chromium >/dev/null && exit 0

if command -v apt-get >/dev/null; then
    echo "Installing Chromium with apt, for the dashboard's tests."
    [ "$(id -u)" = 0 ] && as_root=env || as_root=sudo
    $as_root sh -c 'apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core' &&
        command -v chromium >/dev/null && exit 0
fi

cat >&2 <<'MESSAGE'
The dashboard's tests need a program named `chromium` on PATH.
Install Chromium with your package manager, or give that name to a link or script that starts Chrome.
Then run `make test` again. To run every other test:
    .venv/bin/pytest --ignore-glob '*_page.py'
MESSAGE
exit 1
