#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace backplane {

/// The immutable bytes of a constant. They may be mapped from a file, so they may be unaligned.
class WeightStorage {
public:
    virtual ~WeightStorage() = default;

    [[nodiscard]] virtual std::span<const std::byte> bytes() const = 0;
    /// Says that the caller has made its own copy. Mapped pages are given back to the system; the
    /// bytes stay readable.
    virtual void release_pages() const {}
};

/// A counted handle: a kernel that reads a weight in place keeps a copy of it.
using Weight = std::shared_ptr<const WeightStorage>;

inline Weight make_weight(std::vector<std::byte> bytes) {
    class Owned final : public WeightStorage {
    public:
        explicit Owned(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}
        [[nodiscard]] std::span<const std::byte> bytes() const override { return bytes_; }

    private:
        std::vector<std::byte> bytes_;
    };
    return std::make_shared<const Owned>(std::move(bytes));
}

template <typename T>
Weight copy_to_weight(std::span<const T> elements) {
    const auto bytes = std::as_bytes(elements);
    return make_weight({bytes.begin(), bytes.end()});
}

}  // namespace backplane
