"""The vendors' real compilers and libraries, without a GPU or a driver."""

import os
import subprocess
from pathlib import Path

import onnx

from command_test import GPU_LIBRARIES, ROOT
from gpu_models import exact_products, transformer_and_friends, unpack_graph_networks
from level_zero_layout import level_zero_assertions
from resnet import resnet18
from sweep import SweepTest

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
NVRTC, HIPRTC, INTEL = BUILD / "vendors/nvrtc", BUILD / "vendors/hiprtc", BUILD / "vendors/intel/usr"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

# Each parameter of a table must be passed as the vendor's is.
ALIKE = """
#include <cstddef>
#include <type_traits>
#include "cuda/functions.hpp"
using namespace backplane::gpu_runtime;
using namespace backplane::cuda;

template <typename T>
constexpr bool is_address = std::is_pointer_v<T> || (sizeof(T) == 8 && std::is_unsigned_v<T>);

template <typename Status, typename... Ours, typename... Theirs>
constexpr bool are_alike(Result (*)(Ours...), Status (*)(Theirs...)) {
    return ((sizeof(Ours) == sizeof(Theirs) && is_address<Ours> == is_address<Theirs>) && ...);
}
"""

AGAINST_CUDA = """
#include <cuda.h>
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

AGAINST_NVML = """
#include <nvml.h>
#define COMPARE(name, theirs, parameters) static_assert(are_alike(NvmlFunctions().name, theirs), #theirs);
BACKPLANE_NVML_FUNCTIONS(COMPARE)

static_assert(sizeof(MemoryUse) == sizeof(nvmlMemory_t));
static_assert(offsetof(MemoryUse, free) == offsetof(nvmlMemory_t, free));
static_assert(offsetof(MemoryUse, used) == offsetof(nvmlMemory_t, used));
static_assert(sizeof(Utilization) == sizeof(nvmlUtilization_t) && offsetof(nvmlUtilization_t, gpu) == 0);
static_assert(sensor_on_the_die == NVML_TEMPERATURE_GPU);
"""

AGAINST_CUBLAS = """
#include <cublasLt.h>
#define COMPARE(name, theirs, parameters) static_assert(are_alike(CublasFunctions().name, theirs), #theirs);
BACKPLANE_CUBLAS_FUNCTIONS(COMPARE)

static_assert(sizeof(Choice) == sizeof(cublasLtMatmulHeuristicResult_t));
static_assert(offsetof(cublasLtMatmulHeuristicResult_t, algo) == 0);
#define SAME(ours, theirs) static_assert(int(cublas::ours) == int(theirs), #theirs);
SAME(out_of_memory, CUBLAS_STATUS_ALLOC_FAILED)
SAME(f32, CUDA_R_32F) SAME(f16, CUDA_R_16F) SAME(bf16, CUDA_R_16BF)
SAME(in_f32, CUBLAS_COMPUTE_32F) SAME(in_tf32, CUBLAS_COMPUTE_32F_FAST_TF32)
SAME(in_f16, CUBLAS_COMPUTE_32F_FAST_16F) SAME(in_bf16, CUBLAS_COMPUTE_32F_FAST_16BF)
SAME(transposes_a, CUBLASLT_MATMUL_DESC_TRANSA) SAME(transposes_b, CUBLASLT_MATMUL_DESC_TRANSB)
SAME(epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE) SAME(bias_address, CUBLASLT_MATMUL_DESC_BIAS_POINTER)
SAME(plain, CUBLASLT_EPILOGUE_DEFAULT) SAME(relu, CUBLASLT_EPILOGUE_RELU) SAME(bias, CUBLASLT_EPILOGUE_BIAS)
SAME(bias_and_relu, CUBLASLT_EPILOGUE_RELU_BIAS)
SAME(batches, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
SAME(batch_stride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
SAME(workspace_bytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
SAME(alignment_of_a, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES)
SAME(alignment_of_a + 3, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
static_assert(CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1);
"""


class RealLibraries(SweepTest):
    def setUp(self):
        super().setUp()
        if not NVRTC.exists():
            self.skipTest("tools/test installs the vendors' compilers on x86-64 only")

    def compiled_steps(self, model, target, *options):
        report = self.report("compile", self.model(model), "--target", target, "-o", "model.bpc", *options)
        steps = [
            step
            for kernel in report["kernels"]
            for step in kernel["info"]["steps"]
            if "shader" in step["description"]
        ]
        self.assertGreater(len(steps), 2)
        return steps

    def check_compiles(self, model, target, *options):
        for step in self.compiled_steps(model, target, *options):
            figures = step["resources"]
            self.assertGreater(figures["registers"], 0)
            self.assertEqual(figures.get("spilled_bytes", figures.get("spilled_registers")), 0, step)
            if "tiles" in step["description"]:
                self.assertGreater(figures["shared_bytes"], 0)

    def check_targets(self, plugin, compiler, targets, precisions):
        self.environment[GPU_LIBRARIES[plugin][1]] = str(compiler)
        graph_network = onnx.load(unpack_graph_networks(self.folder) / "GAT/model.onnx")
        for target in targets:
            with self.subTest(target):
                self.check_compiles(
                    transformer_and_friends(self.normal, self.random).model(), f"{plugin}:{target}"
                )
                for model in graph_network, resnet18():
                    self.check_compiles(model, f"{plugin}:{target}")
                for precision in precisions:
                    self.check_compiles(
                        exact_products(self.random).model(), f"{plugin}:{target}", "--precision", precision
                    )

    def test_nvrtc_compiles_the_hot_kernels_without_spills(self):
        self.check_targets("cuda", NVRTC / "lib/libnvrtc.so.12", ["sm_80", "sm_90"], ["tf32", "bf16", "fp16"])

    def test_hiprtc_compiles_the_hot_kernels_without_spills(self):
        self.check_targets(
            "hip", HIPRTC / "lib/libhiprtc.so.6", ["gfx90a", "gfx942", "gfx1100"], ["bf16", "fp16"]
        )

    def test_an_architecture_that_hiprtc_lacks_is_refused(self):
        self.environment["BACKPLANE_HIPRTC"] = str(HIPRTC / "lib/libhiprtc.so.6")
        self.assert_error(
            ["compile", self.model(), "--target", "hip:gfx999", "-o", "x.bpc"],
            "does not know gfx999",
            "gfx942",
        )

    def need_intel(self):
        if not INTEL.exists():
            self.skipTest("tools/test installs Intel's compiler and headers on Debian only")

    def test_ocloc_compiles_the_hot_kernels_without_spills(self):
        self.need_intel()
        libraries = INTEL / "lib/x86_64-linux-gnu"
        self.environment |= {
            "BACKPLANE_OCLOC": str(libraries / "libocloc.so"),
            "LD_LIBRARY_PATH": str(libraries),
        }
        transformer = transformer_and_friends(self.normal, self.random).model()
        graph_network = onnx.load(unpack_graph_networks(self.folder) / "GAT/model.onnx")
        for target, models in (
            ("tgllp", [transformer]),
            ("dg2", [transformer, graph_network, resnet18()]),
            ("pvc+fp64", [transformer]),
        ):
            for model in models:
                for step in self.compiled_steps(model, f"level_zero:{target}"):
                    self.assertEqual(step.get("resources", {}).get("spilled_registers", 0), 0, (target, step))
        result = self.call("compile", self.model(), "--target", "level_zero:dg9", "-o", "x.bpc", status=1)
        self.assertRegex(result.stderr, "error: .*dg9")

    def check_against(self, assertions, headers):
        source = self.write("table.cpp", (ALIKE + assertions).encode())
        words = [
            os.environ["CXX"],
            "-std=c++20",
            "-fsyntax-only",
            "-I",
            headers,
            "-I",
            ROOT / "providers",
            source,
        ]
        result = subprocess.run(words, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_tables_of_functions_agree_with_the_headers_of_the_driver_and_nvml(self):
        for assertions in AGAINST_CUDA, AGAINST_NVML:
            self.check_against(assertions, NVRTC / "targets/x86_64-linux/include")

    def test_the_table_of_functions_agrees_with_the_header_of_cublas(self):
        if not (TOOLKIT / "include/cublasLt.h").exists():
            self.skipTest("it needs an installed CUDA toolkit, at CUDA_HOME")
        self.check_against(AGAINST_CUBLAS, TOOLKIT / "include")

    def test_the_functions_and_structs_of_level_zero_agree_with_its_headers(self):
        self.need_intel()
        self.check_against(level_zero_assertions(), INTEL / "include")

    def test_the_hip_runtime_has_every_function(self):
        libraries = HIPRTC / "lib/libamdhip64.so.6", HIPRTC / "lib/libhiprtc.so.6"
        self.environment |= dict(zip(GPU_LIBRARIES["hip"], map(str, libraries), strict=True))
        (entry,) = (one for one in self.report("devices")["unavailable"] if one["plugin"] == "hip")
        self.assertRegex(entry["reason"], "found no GPU|did not start")
