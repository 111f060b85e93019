#pragma once

#include <cstdint>

namespace backplane::core::exporting {

/// The `bp_onnx_table` if that is what `name` and `version` ask for; otherwise null. Fits `bp_host`.
const void* find_onnx_extension(void* context, const char* name, std::uint32_t version);

}  // namespace backplane::core::exporting
