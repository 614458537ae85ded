#!/bin/bash
# Usage: tests/install/from_source.sh [CONFIGURE-FLAG...]
# Checks the last commit as a release. It runs `make distcheck` in a clone, installs from that clone
# and from its tarball, deletes both, and uses each install. TESTS limits what distcheck runs.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT
cd "$scratch"
export MAKEFLAGS=${MAKEFLAGS:--j$(nproc)}

# install_from FOLDER [CONFIGURE-FLAG...]
install_from() {
    (cd "$1" && ./configure --quiet --prefix="$scratch/from-$1" "${@:2}" && make -s install)
}

git clone --quiet "file://$root" clone
git -C clone checkout --quiet --detach "$(git -C "$root" rev-parse HEAD)"
clone/autogen.sh
install_from clone "$@"
make -s -C clone distcheck DISTCHECK_CONFIGURE_FLAGS="${*@Q}" ${TESTS:+"TESTS=$TESTS"}
mkdir tarball
tar -x -f clone/tenon-*.tar.gz -C tarball --strip-components 1
install_from tarball "$@"

cp -r tarball/tests/engine/small_model model
# shellcheck disable=SC2016
sed -n '/^```c$/,/^```$/ { /^```/!p }' tarball/docs/embedding.md >example.c
rm -rf clone tarball

export TENON_MODEL=model TENON_LOAD_FORMAT=dummy TENON_BACKEND=cpu
for prefix in "$scratch"/from-*; do
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs tenon)
    cc example.c "${flags[@]}" -o example
    (LD_LIBRARY_PATH=$prefix/lib ./example && echo) >embedded.txt
    "$prefix/bin/tenon" generate --prompt "A tenon is" --max-tokens 32 --temperature 0 >generated.txt
    grep -aq . generated.txt
    cmp embedded.txt generated.txt
    test -s "$prefix/share/man/man1/tenon.1"
    echo "PASS: the install ${prefix##*/}, of $(du -sm "$prefix" | cut -f1) MiB"
done
