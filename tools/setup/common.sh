# shellcheck shell=bash
# What the scripts in tools/ share: environments and the build. All progress goes to standard error.

set -euo pipefail
shopt -s inherit_errexit

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
preset=release
build=$root/build
cache=$(realpath -m -- "${BACKPLANE_TOOLS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/backplane-tools}")

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

# locked FILE COMMAND...: runs the command once no other process holds the lock.
locked() (
    mkdir -p -- "$(dirname -- "$1")"
    exec 9>"$1"
    flock --nonblock 9 || {
        say "Waiting for another process that holds $1"
        flock 9
    }
    "${@:2}"
)

digest_of() {
    cat -- "$@" | sha256sum | cut -c 1-16
}

# cached NAME MAKER FILE...: prints the folder that `MAKER FOLDER FILE...` fills, once for each content of the
# files. Environments cannot be moved, so it is made in place, and a marker says that it is whole.
cached() {
    local folder
    folder=$cache/$1-$(digest_of "${@:3}")
    [[ -e $folder/.complete ]] || locked "$folder.lock" fill_folder "$folder" "${@:2}" >&2
    printf '%s\n' "$folder"
}

fill_folder() {
    [[ ! -e $1/.complete ]] || return 0
    say "Setting up $1 (only once)"
    rm -rf -- "$1"
    "$2" "$1" "${@:3}"
    touch -- "$1/.complete"
}

# make_venv FOLDER REQUIREMENTS: a virtual environment of the first python3 on the path.
make_venv() {
    python3 -m venv "$1" || die "cannot create a virtual environment. Install micromamba, or python3-venv."
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$2"
}

# make_conda_environment FOLDER FILE: installs the dependencies that an environment file lists.
make_conda_environment() {
    local packages installer venv
    mapfile -t packages < <(sed -n '/^dependencies:/,$ s/^ *- *\([^ ]*\).*/\1/p' "$2")
    for installer in micromamba mamba conda; do
        if command -v "$installer" >/dev/null; then
            "$installer" create --yes --prefix "$1" --override-channels --channel conda-forge \
                "${packages[@]}" </dev/null
            return
        fi
    done
    command -v python3 >/dev/null || die "set-up needs micromamba, mamba, conda or python3. Install one of them."
    venv=$(cached rattler make_venv "$root/tools/setup/rattler.txt")
    "$venv/bin/python" "$root/tools/setup/install_packages.py" "$1" "$cache/packages" "${packages[@]}"
}

make_build_environment() {
    make_conda_environment "$@"
    # The compilers' configuration names the environment's folders, and is split at unescaped spaces.
    local file text
    for file in "$1"/lib/gcc/*/*/*specs "$1"/bin/*.cfg; do
        text=$(<"$file")
        [[ $1 != *' '* || $text != *"$1"* ]] || printf '%s\n\n' "${text//"$1"/"${1// /\\ }"}" >"$file"
    done
}

# unpack_wheels FOLDER REQUIREMENTS: those for x86-64, whose headers serve on any processor.
unpack_wheels() {
    "$environment/bin/python" -I -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-deps \
        --only-binary :all: --platform manylinux_2_27_x86_64 --target "$1" --requirement "$2"
}

# Puts the pinned tools first on the path, and keeps the caller's own toolchain settings out of the build.
enter_environment() {
    unset PYTHONHOME PYTHONPATH VIRTUAL_ENV CONDA_PREFIX CMAKE_TOOLCHAIN_FILE
    environment=$(cached build make_build_environment "$root/environment.yml")
    xla=$(cached xla unpack_wheels "$root/tools/setup/xla.txt")/xla_plugins/xla_cpu_pjrt
    nanobind=$(cached nanobind unpack_wheels "$root/tools/setup/nanobind.txt")/nanobind
    onnxruntime=$(cached onnxruntime make_conda_environment "$root/tools/setup/onnxruntime.yml")/include
    unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
    export PATH=$environment/bin:$PATH PYTHONNOUSERSITE=1
    export CC=gcc CXX=g++ CMAKE_PREFIX_PATH=$environment:$xla:$nanobind CMAKE_INCLUDE_PATH=$onnxruntime
    # Clang, unlike this GCC, has to be told where programs find the C++ library.
    export TOOLCHAIN_PREFIX=$environment
    export Python_ROOT_DIR=$environment Python3_ROOT_DIR=$environment
    export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
    # Paths are hashed relative to the checkout, so that another clone finds the same objects.
    export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
    export CCACHE_SLOPPINESS=pch_defines,time_macros
}

# use_preset NAME: what follows builds that one of CMakePresets.json, in its own folder.
use_preset() {
    preset=$1
    build=$root/build-$1
}

# build_targets TARGET...: silent when nothing is stale.
build_targets() {
    locked "$build/.lock" configure_and_build "$@" >&2
}

configure_and_build() {
    # CMake's cache outlives a change of environment, presets or location unless it is discarded.
    local stamp=$build/.configured configuration
    configuration=$(printf '%s\n' "$root" "$CMAKE_PREFIX_PATH" "$onnxruntime" "$(<"$root/CMakePresets.json")")
    if [[ ! -e $build/build.ninja || ! -e $stamp || $(<"$stamp") != "$configuration" ]]; then
        rm -f -- "$stamp"
        say "Configuring $build"
        cmake -S "$root" --preset "$preset" --fresh --log-level=WARNING
        printf '%s\n' "$configuration" >"$stamp"
    fi
    [[ $(ninja -C "$build" -n "$@" 2>&1) == *"no work to do"* ]] ||
        ninja -C "$build" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"
}

# The command and the plugins, without the tests.
build_product() {
    build_targets tools/cli/all providers/all plugins/exact/all plugins/onnxruntime/all
}

# make_hosts FOLDER ENVIRONMENT_FILE REQUIREMENTS
make_hosts() {
    make_conda_environment "$1" "$2"
    "$1/bin/python" -I -m pip install --quiet --disable-pip-version-check --root-user-action ignore --requirement "$3"
}

# Prints the folder of the environment that has ONNX Runtime, PyTorch and Dask.
hosts_environment() {
    cached hosts make_hosts "$root/tools/setup/hosts.yml" "$root/tools/setup/hosts.txt"
}

# with_peers SCRIPT ARGS...: runs a script of tools/benchmark where ONNX Runtime is installed.
with_peers() {
    local peers
    peers=$(cached peers make_venv "$root/tools/benchmark/peers.txt" "$root/environment.yml")
    HF_HUB_DISABLE_TELEMETRY=1 ORT_DISABLE_TELEMETRY=1 "$peers/bin/python" "$root/tools/benchmark/$1" "${@:2}"
}
