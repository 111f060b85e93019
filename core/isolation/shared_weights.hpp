#pragma once

#include <backplane/graph/graph.hpp>

#include "isolation/protocol.hpp"
#include "isolation/shared_heap.hpp"

namespace backplane::core::isolation {

/// The copies of weights in a server's heap. Partitioning shows a provider the same weights many times, so a
/// copy stays until it is trimmed. Any thread may call any method.
class SharedWeights {
public:
    explicit SharedWeights(SharedHeap& heap) : heap_(heap) {}

    /// The result is for one call, which the server must get.
    SharedGraph lend(const Graph& graph);
    /// Frees the copies that the server does not hold.
    void trim() noexcept;

private:
    struct Copy {
        SharedHeap::Block memory;
        WeightHeader* header;
    };

    WeightHeader& copy_of(const Weight& weight);

    /// Two weights can share an owner, and a new one can have the address of one that is gone.
    struct Key {
        std::weak_ptr<const WeightStorage> owner;
        const WeightStorage* address;

        bool operator<(const Key& other) const {
            return address != other.address ? std::less()(address, other.address)
                                            : owner.owner_before(other.owner);
        }
    };

    SharedHeap& heap_;
    std::mutex mutex_;
    std::map<Key, Copy> copies_;
};

}  // namespace backplane::core::isolation
