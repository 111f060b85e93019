#pragma once

#include <backplane/sdk/arena.hpp>

#include "runtime/program.hpp"

namespace backplane::core {

/// One buffer of a run: a value in one place, or a kernel's scratch.
struct Slot {
    enum class Source : std::uint8_t { caller, constant, arena, kernel };

    Source source;
    Place place;
    std::uint64_t size;
    std::uint64_t offset = 0;  ///< In the arena of `place`.
    const WeightStorage* constant = nullptr;
};

struct Step {
    enum class Kind : std::uint8_t { copy, launch, wait };

    Kind kind;
    Stream* stream = nullptr;        ///< Where it is queued, or which one is waited for.
    const Device* device = nullptr;  ///< The one that copies or is waited for. Null is the host.
    std::vector<std::size_t> reads;
    std::vector<std::size_t> writes;
    ValueId value = 0;  ///< What is copied.
    std::size_t stage = 0;
    std::optional<std::size_t> scratch;
    std::vector<std::uint8_t> expiring = {};  ///< By read of a launch. See `Execution`.
};

/// All that one run does, in order. When the last step ends, no stream has work left.
struct Schedule {
    std::vector<Slot> slots;  ///< The program's inputs come first, and then its outputs.
    std::vector<Step> steps;
    std::map<Place, std::uint64_t> arena_sizes;
};

using Streams = std::map<const Device*, std::unique_ptr<Stream>>;

/// `scratch_bytes` is by stage. A device that `streams` lacks, or has null for, works synchronously.
Schedule make_schedule(const Program& program, const SymbolValues& symbols, const BindingLayout& layout,
                       std::span<const std::uint64_t> scratch_bytes, const Streams& streams);

/// The same copies and launches, for no sizes in particular: every slot is empty.
Schedule outline_schedule(const Program& program, const BindingLayout& layout);

}  // namespace backplane::core
