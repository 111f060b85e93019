#pragma once

#include <backplane/data_type.hpp>

namespace backplane::core {

/// From a number of ONNX's TensorProto.DataType. Throws, naming the type, if Backplane lacks it.
DataType data_type_from_onnx(std::int64_t number);
std::int32_t data_type_to_onnx(DataType type);

/// The number of a type that ONNX spells as `name`, such as "float", even if Backplane lacks it.
std::optional<std::int64_t> onnx_type_number(std::string_view name);

}  // namespace backplane::core
