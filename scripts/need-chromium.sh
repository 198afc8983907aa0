#!/bin/sh
# The dashboard's tests drive the `chromium` on PATH. Where there is apt, this installs it.
set -eu

command -v chromium >/dev/null && exit 0
sh "$(dirname "$0")/apt-install.sh" chromium fonts-dejavu-core && command -v chromium >/dev/null && exit 0

cat >&2 <<'MESSAGE'
The dashboard's tests need a program named `chromium` on PATH.
Install Chromium with your package manager, or give that name to a link or script that starts Chrome.
Then run `make test` again. To run every other test:
    .venv/bin/pytest --ignore-glob '*_page.py'
MESSAGE
exit 1
