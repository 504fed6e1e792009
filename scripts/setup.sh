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

# Makes a Python environment in .tools/python.
need_python() {
    [[ -x $tools/python/bin/pip ]] && return
    need_packages python3-venv
    python3 -m venv "$tools/python"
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

# Readies cargo to build for Windows, or fails. Where Rust's own library for it is missing, that is built from source.
windows_target() {
    local target=x86_64-pc-windows-gnu source=$tools/rust-src/lib/rustlib/src/rust/library object
    command -v x86_64-w64-mingw32-gcc >/dev/null || return 1
    [[ -d $(rustc --print target-libdir --target $target) ]] && return
    [[ -d $source ]] || micromamba create -y -q -p "$tools/rust-src" --no-deps -c conda-forge "rust-src=$(rustc -V | cut -d ' ' -f 2)" >&2 || return 1
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind __CARGO_TESTS_ONLY_SRC_ROOT=$source
    export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="-L $tools/rust-src"
    for object in rsbegin rsend; do
        rustc --target $target --emit=obj -o "$tools/rust-src/$object.o" "$source/rtstartup/$object.rs" || return 1
    done
}
