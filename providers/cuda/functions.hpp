#pragma once

#include "gpu_runtime/functions.hpp"

// What the plugin uses of cuBLASLt and NVML: the name here, the library's, and the parameters. A test checks
// it against their headers.

// clang-format off
#define BACKPLANE_CUBLAS_FUNCTIONS(X) \
    X(create, cublasLtCreate, (Handle*)) \
    X(destroy, cublasLtDestroy, (Handle)) \
    X(create_product, cublasLtMatmulDescCreate, (Handle*, int compute_type, int scale_type)) \
    X(set_in_product, cublasLtMatmulDescSetAttribute, (Handle, int which, const void*, Size)) \
    X(destroy_product, cublasLtMatmulDescDestroy, (Handle)) \
    X(create_layout, cublasLtMatrixLayoutCreate, (Handle*, int type, std::uint64_t rows, std::uint64_t columns, \
      std::int64_t column_stride)) \
    X(set_in_layout, cublasLtMatrixLayoutSetAttribute, (Handle, int which, const void*, Size)) \
    X(destroy_layout, cublasLtMatrixLayoutDestroy, (Handle)) \
    X(create_preference, cublasLtMatmulPreferenceCreate, (Handle*)) \
    X(set_in_preference, cublasLtMatmulPreferenceSetAttribute, (Handle, int which, const void*, Size)) \
    X(destroy_preference, cublasLtMatmulPreferenceDestroy, (Handle)) \
    X(choose, cublasLtMatmulAlgoGetHeuristic, (Handle, Handle product, Handle a, Handle b, Handle c, Handle d, \
      Handle preference, int most, Choice*, int* count)) \
    X(multiply, cublasLtMatmul, (Handle, Handle product, const float* alpha, Address a, Handle, Address b, \
      Handle, const float* beta, Address c, Handle, Address d, Handle, const Choice*, Address workspace, Size, \
      Handle stream))

#define BACKPLANE_NVML_FUNCTIONS(X) \
    X(initialize, nvmlInit_v2, ()) \
    X(shut_down, nvmlShutdown, ()) \
    X(own_version, nvmlSystemGetNVMLVersion, (char*, unsigned size)) \
    X(driver_version, nvmlSystemGetDriverVersion, (char*, unsigned size)) \
    X(find_device, nvmlDeviceGetHandleByUUID, (const char*, Handle*)) \
    X(firmware_version, nvmlDeviceGetVbiosVersion, (Handle, char*, unsigned size)) \
    X(memory, nvmlDeviceGetMemoryInfo, (Handle, MemoryUse*)) \
    X(power_limit, nvmlDeviceGetPowerManagementDefaultLimit, (Handle, unsigned* milliwatts)) \
    X(power, nvmlDeviceGetPowerUsage, (Handle, unsigned* milliwatts)) \
    X(energy, nvmlDeviceGetTotalEnergyConsumption, (Handle, unsigned long long* millijoules)) \
    X(temperature, nvmlDeviceGetTemperature, (Handle, int sensor, unsigned* celsius)) \
    X(utilization, nvmlDeviceGetUtilizationRates, (Handle, Utilization*))
// clang-format on

namespace backplane::cuda {

using gpu_runtime::Address;
using gpu_runtime::Handle;
using gpu_runtime::Result;
using gpu_runtime::Size;
using gpu_runtime::success;

/// It starts with the algorithm.
struct Choice {
    std::uint64_t opaque[12];
};

struct MemoryUse {
    std::uint64_t total;
    std::uint64_t free;
    std::uint64_t used;
};

/// In percent.
struct Utilization {
    unsigned gpu;
    unsigned memory;
};

inline constexpr int sensor_on_the_die = 0;

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a name and a parameter list.
#define BACKPLANE_DECLARE(name, theirs, parameters) Result(*name) parameters = nullptr;
struct CublasFunctions {
    BACKPLANE_CUBLAS_FUNCTIONS(BACKPLANE_DECLARE)
};
struct NvmlFunctions {
    BACKPLANE_NVML_FUNCTIONS(BACKPLANE_DECLARE)
};
#undef BACKPLANE_DECLARE

namespace cublas {

inline constexpr Result out_of_memory = 3;

enum Element : std::uint8_t { f32 = 0, f16 = 2, bf16 = 14 };
enum Compute : std::uint8_t { in_f32 = 68, in_f16 = 74, in_bf16 = 75, in_tf32 = 77 };
enum OfProduct : std::uint8_t { transposes_a = 3, transposes_b = 4, epilogue = 7, bias_address = 8 };
enum Epilogue : std::uint8_t { plain = 1, relu = 2, bias = 4, bias_and_relu = 6 };
enum OfLayout : std::uint8_t { batches = 5, batch_stride = 6 };
/// The alignments of B, C and D follow that of A.
enum OfPreference : std::uint8_t { workspace_bytes = 1, alignment_of_a = 5 };

}  // namespace cublas
}  // namespace backplane::cuda
