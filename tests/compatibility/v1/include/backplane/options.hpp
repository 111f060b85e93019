#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace backplane {

using Settings = std::map<std::string, std::string, std::less<>>;

/// The arithmetic that a provider may use for float32 work.
enum class Precision : std::int32_t { model = 0, tf32 = 1, bf16 = 2, fp16 = 3, int8 = 4 };

/// Every provider gets the level, `aggressive` and `debug`. The others go to those that list them in
/// `HardwareCapability::options`, and are an error if no chosen device does.
struct CompilationOptions {
    int optimization_level = 2;  ///< 0 to 3.
    bool aggressive = false;     ///< Allows arithmetic to be reordered further.
    Precision precision = Precision::model;
    bool debug = false;  ///< Keeps generated code, in `KernelInfo::source`.
    std::vector<std::string> flags;
    std::vector<std::string> defines;
    std::vector<std::string> include_paths;
    Settings provider_options;

    /// Has the host check every kernel that runs against `reference`. The run fails at the first difference.
    bool verify = false;
    /// The largest difference, over a tensor's largest magnitude, that passes. 0: what suits the types.
    double verify_tolerance = 0;
    std::string verify_save_folder;  ///< If not empty, a difference is saved there as a case.
};

}  // namespace backplane
