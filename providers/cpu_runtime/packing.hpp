#pragma once

#include <cstdint>

#include <backplane/error.hpp>

namespace backplane::cpu_runtime {

/// Places parts one after the other in a block of memory.
class Packing {
public:
    explicit Packing(std::uint64_t alignment) : alignment_(alignment) {}

    /// Gives the part's offset.
    std::uint64_t add(std::int64_t bytes) {
        const std::uint64_t offset = size_;
        if (bytes >= 0)
            size_ += (static_cast<std::uint64_t>(bytes) + alignment_ - 1) / alignment_ * alignment_;
        if (bytes < 0 || size_ > largest_block)
            fail(ErrorCode::out_of_memory, "the tensors need more memory than can be addressed");
        return offset;
    }

    [[nodiscard]] std::uint64_t size() const { return size_; }

private:
    /// One for each thread does not overflow either.
    static constexpr std::uint64_t largest_block = std::uint64_t{1} << 48U;

    std::uint64_t alignment_;
    std::uint64_t size_ = 0;
};

}  // namespace backplane::cpu_runtime
