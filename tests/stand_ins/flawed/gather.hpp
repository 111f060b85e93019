#pragma once

#include "faults.hpp"

namespace flawed {

struct Operand {
    std::span<std::byte> bytes;
    Integers shape;
};

/// The index at `position`, from an operand that repeats its axes of 1.
inline std::int64_t index_at(const Operand& indices, const Integers& position) {
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < position.size(); ++axis) {
        place = (place * indices.shape[axis]) + (position[axis] % indices.shape[axis]);
    }
    std::int64_t index = 0;
    std::memcpy(&index, &indices.bytes[place * sizeof index], sizeof index);
    return index;
}

inline std::int64_t checked_index(std::int64_t index, std::int64_t extent) {
    if (index < 0) index = has("ignores_negative_index") ? 0 : index + extent;
    if (has("clamps_index") && extent > 0) return std::clamp<std::int64_t>(index, 0, extent - 1);
    if (index < 0 || index >= extent) fail(ErrorCode::invalid_argument, "an index is out of range");
    return index;
}

inline void gather(const Integers& sources, std::span<const Operand> operands, const Operand& result,
                   std::size_t element_size) {
    const Operand& data = operands.front();
    Integers position(result.shape.size());
    for (std::size_t at = 0; at < result.bytes.size(); at += element_size) {
        std::int64_t place = 0;
        for (std::size_t axis = 0, next = 1; axis < sources.size(); ++axis) {
            place *= data.shape[axis];
            place += sources[axis] >= 0
                         ? position[sources[axis]]
                         : checked_index(index_at(operands[next++], position), data.shape[axis]);
        }
        std::memcpy(&result.bytes[at], &data.bytes[place * element_size], element_size);
        for (std::size_t axis = position.size(); axis-- > 0;) {
            if (++position[axis] < result.shape[axis]) break;
            position[axis] = 0;
        }
    }
}

}  // namespace flawed
