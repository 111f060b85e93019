#include "isolation/shared_weights.hpp"

#include <backplane/graph/flat_writer.hpp>

namespace backplane::core::isolation {

SharedGraph SharedWeights::lend(const Graph& graph) {
    // `FlatGraph` wraps the weights anew each time, which would hide that they are the same ones.
    const detail::FlatWriter writer(graph);
    SharedGraph lent{.flat = writer.blob()};
    std::vector<WeightHeader*> headers;
    const std::scoped_lock lock(mutex_);
    // Nobody can ask about these again.
    std::erase_if(copies_, [](const auto& entry) {
        return entry.first.owner.expired() && entry.second.header->loans == 0;
    });
    for (const Weight& weight : writer.weights()) {
        lent.weights.push_back(address_of(headers.emplace_back(&copy_of(weight))));
        lent.weight_sizes.push_back(weight->bytes().size());
    }
    for (WeightHeader* header : headers) ++header->loans;
    return lent;
}

WeightHeader& SharedWeights::copy_of(const Weight& weight) {
    const Key key{weight, weight.get()};
    if (const auto found = copies_.find(key); found != copies_.end()) return *found->second.header;
    SharedHeap::Block memory = heap_.allocate(sizeof(WeightHeader) + weight->bytes().size());
    auto* header = new (memory.get()) WeightHeader;
    std::ranges::copy(weight->bytes(), memory.get() + sizeof(WeightHeader));
    weight->release_pages();
    copies_.emplace(key, Copy{std::move(memory), header});
    return *header;
}

void SharedWeights::trim() noexcept {
    const std::scoped_lock lock(mutex_);
    std::erase_if(copies_, [](const auto& entry) { return entry.second.header->loans == 0; });
}

}  // namespace backplane::core::isolation
