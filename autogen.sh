#!/bin/sh
# Makes ./configure from a git checkout.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install
