#pragma once

#include <backplane/sdk/services.hpp>

#include "codegen/cpu/program.hpp"
#include "cpu_runtime/loaded_code.hpp"
#include "cpu_runtime/task_shares.hpp"

namespace backplane::cpu_runtime {

/// A step with its sizes worked out for one set of symbols.
struct SizedStep {
    SizedStep(const codegen::cpu::Step& scheduled, const LoadedCode& loaded, const SymbolValues& symbols,
              std::size_t most_threads);

    const codegen::cpu::Step* step;
    const LoadedCode* code;
    std::vector<std::int64_t> scalars;
    std::int64_t tasks;
    std::int64_t cycles;          ///< A guess.
    std::int64_t tasks_per_poll;  ///< A thread looks for cancellation after this many.
    std::size_t threads = 1;
    std::vector<std::uint64_t> local_offsets;   ///< By operand, within one thread's working memory.
    std::optional<std::uint64_t> fault_offset;  ///< Likewise, if it checks indices.
    std::uint64_t local_bytes = 0;              ///< For each thread.
};

/// Runs steps for one caller, without allocating.
class StepRunner {
public:
    StepRunner(std::span<const SizedStep> steps, std::size_t most_threads);

    /// `buffers` has an entry for each operand, of which those for tensors and constants are read.
    /// `local_memory` has `threads * local_bytes` of the device's memory. Throws if an index was out of
    /// range, or on cancellation, which it looks for about every million cycles of work.
    void run(const SizedStep& step, std::span<void* const> buffers, std::byte* local_memory,
             const Services& services);

private:
    struct alignas(128) Thread {
        std::vector<void*> buffers;
        std::vector<std::int64_t> scalars;
    };

    std::vector<Thread> threads_;
    TaskShares shares_;
    std::int64_t cycles_since_poll_ = 0;
};

}  // namespace backplane::cpu_runtime
