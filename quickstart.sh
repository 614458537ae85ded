#!/bin/bash
# ./quickstart.sh [QUESTION]   builds Tenon, downloads a small model and lets it answer
# ./quickstart.sh test         runs every test and lint check
# Both first install the Debian or Ubuntu packages that are missing. The rest stays in build/.
set -euo pipefail
cd "$(dirname "$0")"

model=HuggingFaceTB/SmolLM2-135M-Instruct
build_packages=(build-essential autoconf automake libtool pkg-config ca-certificates libltdl-dev
    libinih-dev libjson-c-dev libpcre2-dev libutf8proc-dev libevent-dev libssl-dev)
rocm_packages=(clang-19 lld-19 llvm-19 libamdhip64-dev)
test_packages=(abigail-tools haproxy libcmocka-dev locales mandoc python3 python3-venv shellcheck)
python_packages=(ruff==0.16.9 huggingface_hub kubernetes-validate==1.37.0)
jobs=$(nproc)

say() {
    echo "==> $*" >&2
}

stop() {
    echo "quickstart.sh: $*" >&2
    exit 1
}

# Shows a command's output only if it fails.
logged() {
    local log=$1
    shift
    "$@" >"$log" 2>&1 && return
    tail -n 40 "$log" >&2
    say "That failed; all of its output is in $log"
    return 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        stop "there is no sudo here: install those packages as root, and run this again"
    fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

install_packages() {
    local package missing=() wanted=("$@")
    # libcurl's flavours exclude each other, and any of them will do.
    pkg-config --exists libcurl 2>/dev/null || wanted+=(libcurl4-openssl-dev)
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu. Install your system's equivalents of: ${wanted[*]}"
        return
    fi
    for package in "${wanted[@]}"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing the missing packages: ${missing[*]}"
    as_root apt-get update -qq || say "Some package lists could not be updated"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# Each release of these tools judges a little differently. The project follows version 14.
install_linters() {
    if apt-cache show clang-tidy-14 >/dev/null 2>&1; then
        install_packages clang-format-14 clang-tidy-14
    else
        install_packages clang-format clang-tidy
    fi
    say "Installing into build/python: ${python_packages[*]}"
    logged build/python.log python3 -m venv build/python
    logged build/python.log build/python/bin/pip install "${python_packages[@]}"
    PATH=$PWD/build/python/bin:$PATH
}

configure_in() {
    (cd "$1" && ../../configure "${@:2}")
}

# build FOLDER [CONFIGURE-FLAG...]
build() {
    say "Building in $1"
    mkdir -p "$1"
    logged "$1/configure.out" configure_in "$@" || return
    sed -n '/will be built with/,$ { /^    /p }' "$1/configure.out" >&2
    logged "$1/make.out" make -C "$1" -j "$jobs"
}

has_nvidia_gpu() {
    compgen -G '/proc/driver/nvidia/gpus/*' >/dev/null || nvidia-smi -L >/dev/null 2>&1
}

answer() {
    local question=${1:-What is a mortise and tenon joint?} tenon=build/install/bin/tenon
    local backend=auto no_cuda
    install_packages "${build_packages[@]}"
    logged build/autogen.log ./autogen.sh
    build build/release --prefix="$PWD/build/install" --with-curl
    logged build/release/install.out make -C build/release install

    say "Downloading $model"
    if ! "$tenon" pull "$model" >/dev/null; then
        say "Looking for an earlier download"
        HF_HUB_OFFLINE=1 "$tenon" pull "$model" >/dev/null
    fi

    say "Choosing a backend"
    no_cuda=$(sed -n 's/^ *CUDA plugins *no (\(.*\))$/\1/p' build/release/configure.out)
    if [[ $no_cuda ]] && has_nvidia_gpu; then
        say "The NVIDIA GPU cannot be used ($no_cuda), so the CPU will answer"
        backend=cpu
    elif ! "$tenon" probe --model "$model" >&2; then
        say "No GPU can be used, for the reasons above, so the CPU will answer"
        backend=cpu
    fi

    say "Asking: $question"
    "$tenon" generate --model "$model" --backend "$backend" --temperature 0 --max-tokens 128 \
        --chat --prompt "$question"
    say "Done. Next, try $tenon --help"
}

# Results are lines that start with PASS:, FAIL: or SKIP:, as Automake and lint.sh print them.
results=build/results.txt

# step NAME COMMAND...: a command that fails without naming a failed test counts as one.
step() {
    local name=$1 output=build/step.out
    shift
    "$@" 2>&1 | tee "$output" || grep -q '^FAIL: ' "$output" || echo "FAIL: $name" | tee -a "$output"
    grep -E '^(PASS|FAIL|SKIP): ' "$output" >>"$results" || true
}

# check FOLDER [CONFIGURE-FLAG...]
check() {
    local status=0 result
    build "$@" --enable-werror --with-curl --with-cmocka || return
    find "$1" -name '*.trs' -delete
    make -C "$1" -j "$jobs" --silent --no-print-directory check AM_COLOR_TESTS=no || status=$?
    while read -r result; do
        say "${result%.trs}.log ends:"
        tail -n "$(grep -q SKIP "$result" && echo 2 || echo 60)" "${result%.trs}.log" | sed 's/^/    /'
    done < <(grep -rL --include='*.trs' '^:global-test-result: PASS' "$1")
    return "$status"
}

run_tests() {
    local cuda=--with-cuda rocm=--with-rocm passed failed skipped
    install_packages "${build_packages[@]}" "${test_packages[@]}"
    install_linters
    logged build/autogen.log ./autogen.sh

    : >"$results"
    if ! PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc >/dev/null; then
        step "CUDA" echo "SKIP: the CUDA plugins (no nvcc)"
        cuda=--without-cuda
    fi
    if apt-cache show "${rocm_packages[0]}" >/dev/null 2>&1; then
        install_packages "${rocm_packages[@]}"
    else
        rocm= # configure looks for itself, and the tests say if they are skipped
    fi
    step "the build" check build/test "$cuda" ${rocm:+"$rocm"}
    step "the build with sanitizers" check build/sanitized --enable-sanitizers --without-cuda \
        --without-rocm CFLAGS='-O1 -g'
    say "Linting"
    step "lint" env LINT_JOBS="$jobs" tests/lint.sh

    say "Summary"
    grep -v '^PASS: ' "$results" || true
    read -r passed failed skipped < <(awk '{ n[$1]++ }
        END { print n["PASS:"] + 0, n["FAIL:"] + 0, n["SKIP:"] + 0 }' "$results")
    echo "$passed passed, $failed failed, $skipped skipped"
    ((passed > 0 && failed == 0))
}

if (($# > 1)) || [[ ${1-} == -* ]]; then
    sed -n '2,4s/^# //p' "$(basename "$0")" >&2
    exit 2
fi
mkdir -p build
if [[ ${1-} == test ]]; then
    run_tests
else
    answer "$@"
fi
