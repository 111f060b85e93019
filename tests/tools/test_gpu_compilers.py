"""The vendors' real compilers and libraries, without a GPU. A stand-in driver only lets the plugin start."""

import os
import re
import subprocess
from pathlib import Path

from command_test import GPU_LIBRARIES, ROOT
from gpu_models import transformer_and_friends
from sweep import SweepTest

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
NVRTC, HIPRTC = BUILD / "vendors/nvrtc", BUILD / "vendors/hiprtc"

# Each of the table's parameters must be passed as CUDA's is.
AGAINST_CUDA = """
#include <cuda.h>
#include <cstddef>
#include <type_traits>
#include "gpu_runtime/functions.hpp"
using namespace backplane::gpu_runtime;

template <typename... Ours, typename... Theirs>
constexpr bool are_alike(Result (*)(Ours...), CUresult (*)(Theirs...)) {
    return ((sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>) && ...);
}
#define COMPARE(name, cuda, hip, parameters) static_assert(are_alike(Functions().name, cuda), #cuda);
BACKPLANE_GPU_FUNCTIONS(COMPARE)

static_assert(out_of_memory == CUDA_ERROR_OUT_OF_MEMORY && no_device == CUDA_ERROR_NO_DEVICE);
static_assert(not_ready == CUDA_ERROR_NOT_READY && non_blocking_stream == CU_STREAM_NON_BLOCKING);
static_assert(untimed_event == CU_EVENT_DISABLE_TIMING && mapped_memory == CU_MEMHOSTALLOC_DEVICEMAP);
static_assert(thread_local_capture == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(pool_release_threshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(PoolProperties, device) == offsetof(CUmemPoolProps, location.id));
static_assert(PoolProperties().allocation_type == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(PoolProperties().location_type == CU_MEM_LOCATION_TYPE_DEVICE);
"""


class RealLibraries(SweepTest):
    def setUp(self):
        super().setUp()
        if not NVRTC.exists():
            self.skipTest("tools/test installs the vendors' compilers on x86-64 only")

    def check_targets(self, plugin, compiler, targets):
        self.use_gpu_stand_in(plugin)
        self.environment[GPU_LIBRARIES[plugin][1]] = str(compiler)
        model = self.model(transformer_and_friends(self.normal, self.random).model())
        for target in targets:
            with self.subTest(target):
                result = self.call("compile", model, "--target", f"{plugin}:{target}", "-o", "model.bpc")
                self.assertEqual(result.stderr, "")
                notes = re.findall(
                    rb"\d+ registers[ ,\w]*, (\d+) (?:bytes )?spilled",
                    (self.folder / "model.bpc").read_bytes(),
                )
                self.assertGreater(len(notes), 10)
                self.assertEqual(set(notes), {b"0"})

    def test_nvrtc_compiles_the_hot_kernels_without_spills(self):
        self.check_targets("cuda", NVRTC / "lib/libnvrtc.so.12", ["sm_80", "sm_90"])

    def test_hiprtc_compiles_the_hot_kernels_without_spills(self):
        self.check_targets("hip", HIPRTC / "lib/libhiprtc.so.6", ["gfx90a", "gfx1100"])

    def test_the_table_of_functions_agrees_with_cudas_header(self):
        source = self.write("table.cpp", AGAINST_CUDA.encode())
        folders = "-I", NVRTC / "targets/x86_64-linux/include", "-I", ROOT / "providers"
        words = [os.environ["CXX"], "-std=c++20", "-fsyntax-only", *folders, source]
        result = subprocess.run(words, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_hip_runtime_has_every_function(self):
        libraries = HIPRTC / "lib/libamdhip64.so.6", HIPRTC / "lib/libhiprtc.so.6"
        self.environment |= dict(zip(GPU_LIBRARIES["hip"], map(str, libraries), strict=True))
        (entry,) = (one for one in self.report("devices")["unavailable"] if one["plugin"] == "hip")
        self.assertRegex(entry["reason"], "found no GPU|did not start")
