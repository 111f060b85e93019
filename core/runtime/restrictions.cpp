#include "runtime/restrictions.hpp"

namespace backplane::core {
namespace {

/// Each costs a compilation of the whole graph, so a device is not tried for ever.
constexpr int most_setbacks_of_a_device = 4;

/// Giving up just what was lacking may not do, since working memory need not shrink with the weights.
std::uint64_t weights_to_keep(std::uint64_t weights, std::uint64_t lacking, bool is_first_try) {
    const std::uint64_t excess = lacking > 0 && is_first_try ? lacking : std::max(lacking, weights / 2);
    return weights - std::min(weights, excess);
}

}  // namespace

bool Restrictions::tighten(const Setback& setback) {
    const Setback::Facts& facts = setback.facts();
    Record& record = devices_[facts.device];
    if (!record.failure.empty()) return false;
    const bool has_tries_left = ++record.setbacks < most_setbacks_of_a_device;
    bool is_tighter = false;
    if (setback.code() == ErrorCode::out_of_memory) {
        record.room = {weights_to_keep(record.weights, facts.lacking_bytes, !record.room), setback.what()};
        is_tighter = record.room->bytes > 0;
    } else {
        for (const Origin& node : facts.nodes)
            is_tighter = record.failed_nodes.try_emplace(node, setback.what()).second || is_tighter;
    }
    if (!is_tighter || !has_tries_left) record.failure = setback.what();
    for (auto& device : devices_) device.second.weights = 0;
    causes_[facts.device] = setback.what();
    latest_ = setback.code();
    return true;
}

void Restrictions::apply_to(PartitionRequest& request) const {
    for (Candidate& device : request.devices) {
        const auto found = devices_.find(device.id);
        if (found == devices_.end()) continue;
        const Record& record = found->second;
        device.failed_nodes = record.failed_nodes;
        device.failure = record.failure;
        if (!record.room || !record.failure.empty()) continue;
        const auto& [bytes, reason] = *record.room;
        limit_room(request, device.memory, {bytes - std::min(bytes, record.weights), reason});
    }
}

void limit_room(PartitionRequest& request, const std::string& memory, const Room& room) {
    Room& kept = request.rooms.try_emplace(memory, room).first->second;
    if (room.bytes < kept.bytes) kept = room;
}

}  // namespace backplane::core
