#pragma once

#include <atomic>

#include <backplane/c/graph_format.h>
#include <backplane/graph/weight.hpp>

// Weights as they cross the C boundary: counted on the side that owns them, and never copied.

namespace backplane {

/// Holds one count of a `bp_weight`.
class CountedWeight final : public WeightStorage {
public:
    /// Keeps a handle that the other side has lent.
    explicit CountedWeight(const bp_weight& lent) : handle_(lent) { handle_.retain(handle_.owner); }

    /// Makes a handle to lend. `weight` lasts until its last count, on either side, is released.
    explicit CountedWeight(const Weight& weight)
        : handle_{weight->bytes().data(),
                  weight->bytes().size(),
                  new Owner{weight},
                  [](void* owner) { ++static_cast<Owner*>(owner)->count; },
                  [](void* owner) {
                      if (--static_cast<Owner*>(owner)->count == 0) delete static_cast<Owner*>(owner);
                  },
                  [](void* owner) noexcept { static_cast<Owner*>(owner)->weight->release_pages(); }} {}

    CountedWeight(const CountedWeight&) = delete;
    CountedWeight& operator=(const CountedWeight&) = delete;
    ~CountedWeight() override { handle_.release(handle_.owner); }

    [[nodiscard]] const bp_weight& handle() const { return handle_; }
    [[nodiscard]] std::span<const std::byte> bytes() const override {
        return {static_cast<const std::byte*>(handle_.data), handle_.size};
    }
    void release_pages() const override { handle_.release_pages(handle_.owner); }

private:
    struct Owner {
        Weight weight;
        std::atomic<std::size_t> count = 1;
    };

    bp_weight handle_;
};

}  // namespace backplane
