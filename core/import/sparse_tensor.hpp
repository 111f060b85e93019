#pragma once

#include "import/source_model.hpp"

namespace backplane::core {

/// Makes the sparse tensors of one model dense. A few bytes can declare a vast tensor, so together they
/// may take no more than dense ones could in the same file.
class SparseTensors {
public:
    /// `indices` holds, for each of the `values`, its row-major position or its coordinates.
    ConstantTensor dense(const ConstantTensor& values, const ConstantTensor& indices,
                         std::span<const std::int64_t> sizes);

private:
    std::int64_t bytes_left_ = std::int64_t{1} << 31;
};

}  // namespace backplane::core
