#pragma once

#include "interpreter/tensor.hpp"

namespace backplane::core {

/// Row-major strides in elements. An axis of size 1 gets 0, so that walking a larger shape repeats it.
inline Integers strides_of(std::span<const std::int64_t> sizes) {
    Integers strides(sizes.size(), 0);
    std::int64_t stride = element_count(sizes) == 0 ? 0 : 1;
    for (std::size_t axis = sizes.size(); axis-- > 0;) {
        if (sizes[axis] != 1) strides[axis] = stride;
        stride *= sizes[axis];
    }
    return strides;
}

/// Visits the positions of a shape in row-major order, and gives each one's offset under `strides`.
class Walk {
public:
    Walk(std::span<const std::int64_t> sizes, const Integers& strides, std::int64_t start = 0)
        : offset_(start) {
        for (std::size_t axis = sizes.size(); axis-- > 0;) {
            if (sizes[axis] > 1) axes_.push_back({sizes[axis] - 1, strides[axis], 0});
        }
    }

    std::int64_t next() {
        const std::int64_t current = offset_;
        for (Axis& axis : axes_) {
            if (axis.position < axis.last) {
                ++axis.position;
                offset_ += axis.stride;
                break;
            }
            offset_ -= std::exchange(axis.position, 0) * axis.stride;
        }
        return current;
    }

private:
    struct Axis {
        std::int64_t last;
        std::int64_t stride;
        std::int64_t position;
    };

    std::vector<Axis> axes_;  ///< Innermost first.
    std::int64_t offset_;
};

}  // namespace backplane::core
