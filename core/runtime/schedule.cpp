#include "runtime/schedule.hpp"

#include "runtime/buffers.hpp"

namespace backplane::core {
namespace {

/// A device's own stream touches its memory in order. Only in memory that is not the stream's own, the host's
/// or a peer's, does queued work make readers wait and keep a slot from being reused.
class Scheduler {
public:
    /// Without `symbols`, every size is 0.
    Scheduler(const Program& program, const SymbolValues* symbols, const BindingLayout& layout,
              const Streams& streams)
        : graph_(program.graph), symbols_(symbols), layout_(layout), streams_(streams) {
        for (std::size_t index = 0; index < graph_.inputs.size(); ++index) {
            const ValueId value = graph_.inputs[index];
            define(value, add_slot(Slot::Source::caller, layout.inputs[index], size_of(value)));
        }
        for (std::size_t index = 0; index < graph_.outputs.size(); ++index) {
            const ValueId value = graph_.outputs[index];
            const std::size_t slot = add_slot(Slot::Source::caller, layout.outputs[index], size_of(value));
            if (!layout.overlaps_an_input[index])
                destinations_.try_emplace({value, layout.outputs[index]}, slot);
        }
        for (const Node& constant : graph_.nodes) {
            const std::size_t slot = add_slot(Slot::Source::constant, nullptr, size_of(constant.output()));
            schedule_.slots[slot].constant = constant.weight.get();
            define(constant.output(), slot);
        }
    }

    void launch(const Stage& stage, std::size_t index, std::uint64_t scratch_bytes) {
        const Device& device = *stage.device();
        const Place place = place_of(&device);
        Step step{.kind = Step::Kind::launch, .stream = stream_of(&device), .stage = index};
        for (const ValueId value : stage.inputs()) step.reads.push_back(fetch(value, place));
        for (const ValueId value : stage.outputs()) {
            step.writes.push_back(device.capability().allocates_outputs
                                      ? add_slot(Slot::Source::kernel, place, size_of(value))
                                      : destination_of(value, place));
            define(value, step.writes.back());
        }
        if (scratch_bytes > 0) step.scratch = add_slot(Slot::Source::arena, place, scratch_bytes);
        append(std::move(step));
    }

    Schedule finish() && {
        deliver_outputs();
        wait_for_all_but(nullptr);
        place_in_arenas();
        mark_expiring_reads();
        return std::move(schedule_);
    }

private:
    struct Use {
        std::size_t first = SIZE_MAX;
        std::size_t last = 0;
        Stream* queued_writer = nullptr;
    };

    [[nodiscard]] std::uint64_t size_of(ValueId value) const {
        if (symbols_ == nullptr) return 0;
        return byte_size(graph_.type(value).element, evaluate(graph_.shape(value), *symbols_));
    }

    [[nodiscard]] Stream* stream_of(const Device* device) const {
        const auto found = streams_.find(device);
        return found == streams_.end() ? nullptr : found->second.get();
    }

    std::size_t add_slot(Slot::Source source, Place place, std::uint64_t size) {
        schedule_.slots.push_back({source, place, size});
        uses_.emplace_back();
        return uses_.size() - 1;
    }

    void define(ValueId value, std::size_t slot) {
        homes_.try_emplace(value, slot);
        copies_.try_emplace({value, schedule_.slots[slot].place}, slot);
    }

    /// The caller's own output where that is safe, which saves a copy.
    std::size_t destination_of(ValueId value, Place place) {
        const auto found = destinations_.find({value, place});
        return found != destinations_.end() ? found->second
                                            : add_slot(Slot::Source::arena, place, size_of(value));
    }

    /// A slot in `place` that holds `value`. Unless two devices are peers, the way leads through the host.
    std::size_t fetch(ValueId value, Place place) {
        if (const auto found = copies_.find({value, place}); found != copies_.end()) return found->second;
        const Place home = schedule_.slots[homes_.at(value)].place;
        const bool is_direct = place == nullptr || (home != nullptr && place->copies_from(*home));
        const std::size_t from = is_direct ? homes_.at(value) : fetch(value, nullptr);
        const std::size_t to = destination_of(value, place);
        copy(value, from, to);
        define(value, to);
        return to;
    }

    [[nodiscard]] const Device* device_between(std::size_t from, std::size_t to) const {
        const Place target = schedule_.slots[to].place;
        return target != nullptr ? target : schedule_.slots[from].place;
    }

    void copy(ValueId value, std::size_t from, std::size_t to) {
        const Device* device = device_between(from, to);
        const Place source = schedule_.slots[from].place;
        const bool is_from_peer = source != nullptr && source != device;
        // Even one that has no work of ours, since it may be the caller's.
        if (is_from_peer && stream_of(source) != nullptr) wait_for(stream_of(source));
        append({.kind = Step::Kind::copy,
                .stream = stream_of(device),
                .device = device,
                .reads = {from},
                .writes = {to},
                .value = value});
        if (is_from_peer && stream_of(device) != nullptr) in_flight_[stream_of(device)].push_back(from);
    }

    void append(Step step) {
        for (const std::size_t slot : step.reads) {
            Stream* writer = uses_[slot].queued_writer;
            if (writer != nullptr && writer != step.stream) wait_for(writer);
        }
        if (step.stream != nullptr) in_flight_.try_emplace(step.stream);
        for (const std::size_t slot : step.reads) touch(slot, step.stream);
        for (const std::size_t slot : step.writes) {
            touch(slot, step.stream);
            if (schedule_.slots[slot].place == nullptr) uses_[slot].queued_writer = step.stream;
        }
        if (step.scratch) touch(*step.scratch, step.stream);
        schedule_.steps.push_back(std::move(step));
    }

    void touch(std::size_t slot, Stream* stream) {
        uses_[slot].first = std::min(uses_[slot].first, schedule_.steps.size());
        uses_[slot].last = schedule_.steps.size();
        if (stream != nullptr && schedule_.slots[slot].place == nullptr) in_flight_[stream].push_back(slot);
    }

    void wait_for(Stream* stream) {
        for (const std::size_t slot : in_flight_[stream]) {
            touch(slot, nullptr);
            if (uses_[slot].queued_writer == stream) uses_[slot].queued_writer = nullptr;
        }
        in_flight_.erase(stream);
        const auto owner =
            std::ranges::find(streams_, stream, [](const auto& entry) { return entry.second.get(); });
        schedule_.steps.push_back({.kind = Step::Kind::wait, .stream = stream, .device = owner->first});
    }

    void wait_for_all_but(const Stream* spared) {
        for (const auto& [device, stream] : streams_) {
            if (stream.get() != spared && in_flight_.contains(stream.get())) wait_for(stream.get());
        }
    }

    /// Outputs that overlap inputs are written last, once nothing reads an input any more.
    void deliver_outputs() {
        const std::size_t first_output = graph_.inputs.size();
        const bool inputs_get_overwritten =
            std::ranges::find(layout_.overlaps_an_input, true) != layout_.overlaps_an_input.end();
        std::vector<std::size_t> sources;
        for (std::size_t index = 0; index < graph_.outputs.size(); ++index) {
            const ValueId value = graph_.outputs[index];
            std::size_t& source = sources.emplace_back(fetch(value, layout_.outputs[index]));
            if (source >= first_output || !inputs_get_overwritten) continue;
            const std::size_t saved = add_slot(Slot::Source::arena, layout_.outputs[index], size_of(value));
            copy(value, std::exchange(source, saved), saved);
        }
        for (std::size_t index = 0; index < sources.size(); ++index) {
            const std::size_t output = first_output + index;
            if (sources[index] == output) continue;
            if (layout_.overlaps_an_input[index])
                wait_for_all_but(stream_of(device_between(sources[index], output)));
            copy(graph_.outputs[index], sources[index], output);
        }
    }

    void mark_expiring_reads() {
        for (std::size_t index = 0; index < schedule_.steps.size(); ++index) {
            Step& step = schedule_.steps[index];
            if (step.kind != Step::Kind::launch) continue;
            for (const std::size_t slot : step.reads) {
                const bool is_last =
                    schedule_.slots[slot].source == Slot::Source::arena && uses_[slot].last == index;
                step.expiring.push_back(is_last ? 1 : 0);
            }
        }
    }

    void place_in_arenas() {
        std::map<Place, std::vector<std::size_t>> tenants;
        for (std::size_t slot = 0; slot < uses_.size(); ++slot) {
            if (schedule_.slots[slot].source == Slot::Source::arena)
                tenants[schedule_.slots[slot].place].push_back(slot);
        }
        for (const auto& [place, slots] : tenants) {
            std::vector<Lifetime> lifetimes;
            lifetimes.reserve(slots.size());
            for (const std::size_t slot : slots) {
                lifetimes.push_back({schedule_.slots[slot].size, uses_[slot].first, uses_[slot].last});
            }
            const ArenaPlan plan = plan_arena(lifetimes, buffer_alignment);
            for (std::size_t index = 0; index < slots.size(); ++index)
                schedule_.slots[slots[index]].offset = plan.offsets[index];
            schedule_.arena_sizes[place] = plan.size;
        }
    }

    const Graph& graph_;
    const SymbolValues* symbols_;
    const BindingLayout& layout_;
    const Streams& streams_;
    Schedule schedule_;
    std::vector<Use> uses_;                 ///< By slot.
    std::map<ValueId, std::size_t> homes_;  ///< The slot in which each value first appears.
    std::map<std::pair<ValueId, Place>, std::size_t> copies_;
    std::map<std::pair<ValueId, Place>, std::size_t> destinations_;
    /// The streams with work that nobody has waited for, and the slots of others which that work uses.
    std::map<Stream*, std::vector<std::size_t>> in_flight_;
};

}  // namespace

Schedule make_schedule(const Program& program, const SymbolValues& symbols, const BindingLayout& layout,
                       std::span<const std::uint64_t> scratch_bytes, const Streams& streams) {
    Scheduler scheduler(program, &symbols, layout, streams);
    for (std::size_t index = 0; index < program.stages.size(); ++index) {
        scheduler.launch(program.stages[index], index, scratch_bytes[index]);
    }
    return std::move(scheduler).finish();
}

Schedule outline_schedule(const Program& program, const BindingLayout& layout) {
    const Streams none;
    Scheduler scheduler(program, nullptr, layout, none);
    for (std::size_t index = 0; index < program.stages.size(); ++index)
        scheduler.launch(program.stages[index], index, 0);
    return std::move(scheduler).finish();
}

}  // namespace backplane::core
