#!/bin/bash
# Usage: tests/lint.sh [FILE...]
# Checks the named files, or every file of the project, and ends with a count of the checks.
set -uo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
passed=0 failed=0 skipped=0
clang_format=$(command -v clang-format-14 || echo clang-format)
clang_tidy=$(command -v clang-tidy-14 || echo clang-tidy)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

project_files() {
    if git rev-parse --is-inside-work-tree >/dev/null 2>&1; then
        git ls-files --cached --others --exclude-standard
    else
        find .ci core include plugins tests ./*.sh -type f -printf '%p\n' | sed 's|^\./||'
    fi
}

# check NAME PATTERN COMMAND...: runs the command on the files that match the pattern.
check() {
    local name=$1 pattern=$2 file chosen=()
    shift 2
    for file in "${files[@]}"; do
        [[ -f $file && $file =~ $pattern ]] && chosen+=("$file")
    done
    ((${#chosen[@]})) || return 0
    if "$@" "${chosen[@]}"; then
        echo "PASS: $name"
        passed=$((passed + 1))
    else
        echo "FAIL: $name"
        failed=$((failed + 1))
    fi
}

# A folder of core/ includes only those before it; a plugin includes none; the core, no vendor's.
layering() {
    awk '
        BEGIN {
            count = split("base config backend ranks conform checkpoint text model engine server cli", order)
            for (i = 1; i <= count; i++) rank[order[i]] = i
        }
        function refuse(reason) { print FILENAME ":" FNR ": " header ": " reason; status = 1 }
        /^[ \t]*#[ \t]*include/ {
            match($0, /["<][^">]*/)
            header = substr($0, RSTART + 1, RLENGTH - 1)
            split(FILENAME, from, "/")
            split(header, to, "/")
            if (from[1] == "plugins") {
                if (to[1] in rank || header ~ /(^|\/)core\// || header == "tenon/tenon.h")
                    refuse("a plugin includes backend.h and nothing of the core")
            } else if (header ~ /^(cuda|cublas|nccl|rccl|nvml|hip\/|roc|hsa)|(^|\/)(plugins|\.\.)\//)
                refuse("the core knows no vendor and no plugin")
            else if (header ~ /^curl\// && from[2] != "cli")
                refuse("libcurl belongs to the program alone")
            else if (from[1] == "core" && !(from[2] in rank))
                refuse("this folder has no place in the order of tests/lint.sh")
            else if (to[1] in rank && (from[1] == "include" || rank[to[1]] > rank[from[2]]))
                refuse("a folder includes only those below it")
        }
        END { exit status }
    ' "$@"
}

cuda_include_folder() {
    local nvcc
    nvcc=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc) || return 1
    find -L "$(dirname "$(readlink -f "$nvcc")")/.." -maxdepth 4 -name cublasLt.h -printf '%h\n' \
        -quit 2>/dev/null | grep .
}

# tidy_each FLAG...: checks the files named on standard input.
# With its default of 225,000 nodes a function, the analyzer takes three times as long.
tidy_each() {
    local budget=(-Xclang -analyzer-config -Xclang "max-nodes=${LINT_NODES:-40000}")
    xargs -r -P "${LINT_JOBS:-1}" -I{} "$clang_tidy" --quiet {} -- "$@" "${budget[@]}" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

tidy() {
    local flags libraries cuda file sources=() rocm_sources=() status=0
    local hip=${ROCM_PATH:-/opt/rocm}/include
    read -ra libraries < <(pkg-config --cflags inih json-c libpcre2-8 libutf8proc libcurl cmocka)
    # Stands in for configure's header, so that linting needs no build.
    echo '#define PACKAGE_VERSION "0"' >"$scratch/config.h"
    flags=(-std=c17 -D_GNU_SOURCE '-DTENON_PLUGIN_DIR="/lib"' '-DTENON_SYSCONF_DIR="/etc"'
        '-DTENON_PREFIX="/usr"' '-DTENON_BIN_DIR="/usr/bin"' '-DTENON_LIB_DIR="/usr/lib"'
        '-DTENON_OWN_PLUGINS="cpu.la"' '-DPLUGIN_VERSION="0"' '-DCUDA_LIBDIR="/lib"'
        -I"$scratch" -Iinclude -Icore -Iplugins -Iplugins/gpu -Itests "${libraries[@]/#-I/-isystem}")
    cuda=$(cuda_include_folder) && flags+=(-isystem "$cuda")
    [[ -f $hip/hip/hip_runtime_api.h ]] || hip=/usr/include
    for file; do
        if [[ $file =~ ^(plugins/rocm|plugins/gpu/|tests/rocm/) && -f $hip/hip/hip_runtime_api.h ]]; then
            rocm_sources+=("$file")
        elif [[ $file =~ ^(plugins|tests)/rocm || -z $cuda && $file =~ ^plugins/(cuda|gpu/)|libcuda ]]; then
            echo "SKIP: clang-tidy on $file (no headers for its GPU)"
            skipped=$((skipped + 1))
        else
            sources+=("$file")
        fi
    done
    # plugins/gpu includes headers that each vendor's folder has.
    printf '%s\n' "${sources[@]}" | tidy_each "${flags[@]}" -Iplugins/cuda || status=1
    printf '%s\n' "${rocm_sources[@]}" | tidy_each "${flags[@]}" -Iplugins/rocm-gfx942 \
        -idirafter "$hip" -D__HIP_PLATFORM_AMD__ '-DROCM_LIBDIR="/lib"' || status=1
    return "$status"
}

files=()
(($#)) && mapfile -t files < <(realpath -m --relative-to="$root" "$@")
cd "$root" || exit
for file in "${files[@]}"; do
    [[ -f $file ]] || { echo "$file is not a file" >&2 && exit 2; }
done
(($#)) || mapfile -t files < <(project_files)

check layering '^(core|include|plugins)/.*\.(c|h|cu|cuh|hip)$' layering
check clang-format '\.(c|h|cu|cuh|hip)$' "$clang_format" --dry-run --Werror
check 'ruff check' '\.py$' "${RUFF:-ruff}" check --quiet
check 'ruff format' '\.py$' "${RUFF:-ruff}" format --quiet --diff
check shellcheck '\.sh$|^\.ci/run$' shellcheck --external-sources --source-path=SCRIPTDIR
check clang-tidy '\.c$' tidy

echo "Lint checks that passed: $passed; failed: $failed; skipped: $skipped"
((failed == 0))
