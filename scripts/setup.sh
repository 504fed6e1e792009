# shellcheck shell=bash
# Functions that install what is missing. The other scripts source this, from the top of the checkout.

tools=$PWD/.tools
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

# Installs Debian packages. On other systems, it says what to look for.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "Going on without apt. If something is missing, install what Debian calls: $*" >&2
        return
    fi
    local package missing=() root=()
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed' ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${root[@]}" apt-get update -qq
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs a C compiler, CMake, and a Rust that is new enough.
need_build_tools() {
    (command -v cc && command -v make) >/dev/null || need_packages build-essential
    command -v cmake >/dev/null || need_packages cmake
    local least have
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    have=$(cargo --version 2>/dev/null | cut -d ' ' -f 2) || true
    [[ -n $have && $(printf '%s\n' "$least" "$have" | sort -V | head -n 1) == "$least" ]] && return
    if ! command -v rustup >/dev/null; then
        need_packages curl ca-certificates
        curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none
    fi
    rustup toolchain install "$least" --profile default
    export RUSTUP_TOOLCHAIN=$least
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
}

# Prints the folder of a CUDA toolkit: the machine's, or a small one from conda-forge. Nothing if there is neither.
find_cuda() {
    local nvcc
    if nvcc=$(PATH=${CUDAToolkit_ROOT:-$tools/cuda}/bin:$PATH:/usr/local/cuda/bin command -v nvcc); then
        dirname "$(dirname "$(readlink -f "$nvcc")")"
    elif command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$tools/cuda" -c conda-forge cuda-version=12.6 cuda-nvcc-impl cuda-driver-dev cuda-cudart-dev >&2 &&
            echo "$tools/cuda"
    fi
}

# build_and_install PREFIX [CMake options]
build_and_install() {
    local prefix=$1
    shift
    cmake -S . -B "$prefix.build" -DCMAKE_INSTALL_PREFIX="$prefix" -DGPUSTREAM_TARGET_DIR="$PWD/target" "$@"
    cmake --build "$prefix.build"
    cmake --install "$prefix.build" >/dev/null
}
