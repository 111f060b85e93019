# shellcheck shell=bash
# The software devices and stand-in drivers of the test suite. It follows `enter_environment`.
# shellcheck disable=SC2154  # common.sh sets the variables.

# Installs lavapipe, Vulkan's loader and its validation layer, and links them into build/vulkan.
set_up_vulkan() {
    local packages folder=$build/vulkan
    packages=$(cached lavapipe make_conda_environment "$root/tools/setup/lavapipe.yml")
    mkdir -p -- "$folder/layers"
    ln -sfn -- "$packages/lib" "$folder/lib"
    ln -sf -- "$packages"/share/vulkan/icd.d/lvp_icd.*.json "$folder/lavapipe.json"
    # The package's manifest leaves finding the library to the system's search path.
    sed 's|"libVkLayer_|"../lib/libVkLayer_|' "$packages/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json" \
        >"$folder/layers/validation.json"
}

# Links the vendors' real compilers into build/vendors. Their packages are for x86-64.
set_up_gpu_compilers() {
    local name
    [[ $(uname -m) == x86_64 ]] || return 0
    mkdir -p -- "$build/vendors"
    for name in nvrtc hiprtc; do
        ln -sfn -- "$(cached "$name" make_conda_environment "$root/tools/setup/$name.yml")" "$build/vendors/$name"
    done
}

# unpack_debian_packages FOLDER LIST: those of the list and what they need of others, without root.
unpack_debian_packages() {
    local packages file
    local apt=(apt-get -qq -o "Dir::State::lists=$1/lists" -o "Dir::Cache=$1/apt" -o Debug::NoLocking=1
        -o "APT::Sandbox::User=$(id -un)")
    mapfile -t packages <"$2"
    mkdir -p -- "$1/lists/partial" "$1/apt/archives/partial"
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "${packages[@]}"
    for file in "$1"/apt/archives/*.deb; do dpkg-deb --extract "$file" "$1"; done
    rm -r -- "$1/lists" "$1/apt"
}

# Links Intel's headers and compiler, which only Debian packages, and PoCL into build/vendors. The stand-in for
# Level Zero's driver is built on them, so this comes before the build.
set_up_level_zero() {
    local intel pocl
    if [[ $(uname -m) != x86_64 ]] || ! grep -qsx ID=debian /etc/os-release; then
        say "The tests of level_zero will be skipped: they need Debian on x86-64"
        return
    fi
    intel=$(cached intel unpack_debian_packages "$root/tools/setup/intel.txt")
    pocl=$(cached pocl make_conda_environment "$root/tools/setup/pocl.yml")
    mkdir -p -- "$build/vendors"
    ln -sfn -- "$intel" "$build/vendors/intel"
    ln -sfn -- "$pocl" "$build/vendors/pocl"
    # PoCL compiles slowly, so what it has compiled is kept.
    mkdir -p -- "$cache/pocl-kernels"
    ln -sfn -- "$cache/pocl-kernels" "$build/vendors/pocl-kernels"
}

make_wasmtime() {
    "$environment/bin/python" -I -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-deps \
        --only-binary :all: --target "$1" --requirement "$2"
}

set_up_wasmtime() {
    local package
    package=$(cached wasmtime make_wasmtime "$root/tools/setup/wasmtime.txt")
    mkdir -p -- "$build/vendors"
    ln -sfn -- "$package"/wasmtime/linux-*/_libwasmtime.so "$build/vendors/libwasmtime.so"
}

write_test_devices() {
    local stand_in=$build/tests/stand_ins/gpu/libstand_in
    local level_zero=$build/tests/stand_ins/level_zero/libstand_in_level_zero.so
    set_up_vulkan
    set_up_gpu_compilers
    set_up_wasmtime
    ln -sfn -- "$xla" "$build/xla"
    cat >"$build/test-devices.env" <<END
# Source this file to make the software devices and stand-in drivers of the test suite visible.
export BACKPLANE_PLUGIN_PATH=$(printf %q "$build/tests/stand_ins/sim:$build/plugins/npu_example")\${BACKPLANE_PLUGIN_PATH:+:\$BACKPLANE_PLUGIN_PATH}
export BACKPLANE_CUDA_DRIVER=$(printf %q "${stand_in}_cuda.so") BACKPLANE_NVRTC=$(printf %q "${stand_in}_cuda.so")
export BACKPLANE_CUBLASLT=$(printf %q "${stand_in}_cuda.so") BACKPLANE_NVML=$(printf %q "${stand_in}_cuda.so")
export BACKPLANE_HIP_RUNTIME=$(printf %q "${stand_in}_hip.so") BACKPLANE_HIPRTC=$(printf %q "${stand_in}_hip.so")
export BACKPLANE_PJRT_LIBRARY=$(printf %q "$xla/xla_cpu_pjrt.so") BACKPLANE_PJRT_OPTIONS=cpu_device_count=4 TF_CPP_MIN_LOG_LEVEL=2
export BACKPLANE_WASMTIME=$(printf %q "$build/vendors/libwasmtime.so")
export BACKPLANE_VULKAN_LOADER=$(printf %q "$build/vulkan/lib/libvulkan.so.1")
export BACKPLANE_SHADERC=$(printf %q "$environment/lib/libshaderc.so.1")
export VK_DRIVER_FILES=$(printf %q "$build/vulkan/lavapipe.json")
# Validation, of synchronisation too. Unset VK_INSTANCE_LAYERS before timing anything.
export VK_ADD_LAYER_PATH=$(printf %q "$build/vulkan/layers")
export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
export VK_LAYER_VALIDATE_SYNC=1
export VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1
export VK_LAYER_REPORT_FLAGS=error,warn
END
    [[ ! -e $level_zero ]] || cat >>"$build/test-devices.env" <<END
export BACKPLANE_LEVEL_ZERO_LOADER=$(printf %q "$build/vendors/pocl/lib/libze_loader.so.1")
export ZE_ENABLE_ALT_DRIVERS=$(printf %q "$level_zero") BACKPLANE_OCLOC=$(printf %q "$level_zero")
export ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1
export POCL_CACHE_DIR=$(printf %q "$build/vendors/pocl-kernels")
END
}
