#!/bin/sh
# Installs Debian packages that the tests need. It fails where there is no apt.
set -eu

command -v apt-get >/dev/null

echo "Installing $* with apt, for the tests."
[ "$(id -u)" = 0 ] && as_root=env || as_root=sudo
$as_root sh -c 'apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"' sh "$@"
