#pragma once

#include "isolation/protocol.hpp"

namespace backplane::core::isolation {

/// The server's mapping of the shared heap, in which it finds what the host's addresses mean.
class HeapView {
public:
    explicit HeapView(std::span<std::byte> memory) : memory_(memory), host_address_(header().address) {}

    [[nodiscard]] HeapHeader& header() const {
        return *static_cast<HeapHeader*>(static_cast<void*>(memory_.data()));
    }

    [[nodiscard]] std::span<std::byte> bytes_at(Address address, std::uint64_t size) const {
        const std::uint64_t offset = address - host_address_;
        if (offset > memory_.size() || size > memory_.size() - offset) reject_foreign_memory();
        return memory_.subspan(offset, size);
    }

    template <typename Object>
    [[nodiscard]] Object& object_at(Address address) const {
        return *static_cast<Object*>(static_cast<void*>(bytes_at(address, sizeof(Object)).data()));
    }

private:
    std::span<std::byte> memory_;
    Address host_address_;
};

}  // namespace backplane::core::isolation
