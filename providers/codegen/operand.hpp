#pragma once

#include <backplane/graph/graph.hpp>

#include "codegen/indexing.hpp"

namespace backplane::codegen {

/// What a generated function expects as one of its buffers.
struct Operand {
    enum class Kind : std::uint8_t {
        tensor,              ///< The elements of `value`.
        reordered_constant,  ///< A copy of the constant `value` with its axes stored in `order`.
        local,               ///< `bytes` of working memory for the calling thread.
        fault,               ///< The calling thread's `IndexFault`, or on a GPU one for each check.
    };

    Kind kind = Kind::tensor;
    ValueId value = 0;
    AxisOrder order;
    Dim bytes;

    /// If not, it is working memory, and `value` means nothing.
    [[nodiscard]] bool has_value() const { return kind == Kind::tensor || kind == Kind::reordered_constant; }
};

/// Written by a function that meets an index out of range. It then carries on without that element.
struct IndexFault {
    std::int64_t check = 0;  ///< 0 for no fault; otherwise 1 + the number of the check that failed.
    std::int64_t index = 0;
    std::int64_t extent = 0;

    /// `origins` are those of the check.
    [[noreturn]] void report(const std::vector<Origin>& origins) const {
        fail(ErrorCode::invalid_argument, origins.empty() ? "" : concatenate(origins.front(), ": "), "index ",
             index, " is out of range for an axis of size ", extent);
    }
};

}  // namespace backplane::codegen
