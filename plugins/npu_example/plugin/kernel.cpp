#include "plugin/kernel.hpp"

#include "driver/binary.hpp"

namespace npu {

using namespace backplane;

Kernel::Kernel(Connection& connection, std::span<const std::byte> binary, const CompilationOptions& options)
    : connection_(connection), binary_(connection.memory, binary.size(), 1) {
    connection.device.write(binary, range_of(binary_.get()));
    executable_ = connection.device.load(range_of(binary_.get()));

    // The profiler adds up by name, so no two kernels have the same.
    info_.name = concatenate("npu", connection.loaded_kernels++);
    info_.optimization_level = options.optimization_level;
    info_.code_bytes = binary.size() - program().area_bytes[weights_area];
    info_.estimated_memory_bytes = binary.size() + program().area_bytes[scratch_area];
    if (options.debug) info_.source = listing(program());
    for (const Instruction& instruction : program().instructions) {
        const Note& note = instruction.note;
        info_.steps.push_back(
            {concatenate(info_.name, '.', info_.steps.size()), note.description, note.nodes, note.rule});
        if (!note.rule.empty()) info_.steps.back().saved_bytes = note.saved_bytes;
    }
}

std::unique_ptr<KernelState> Kernel::prepare(std::span<const std::int64_t> /*symbols*/,
                                             const Services& /*services*/) {
    auto state = std::make_unique<KernelState>();
    state->scratch_bytes = program().area_bytes[scratch_area];
    return state;
}

void Kernel::execute(const Execution& execution) {
    execution.services.cancellation.throw_if_requested();
    // The lists of buffers are only lent, so queued work gets its own.
    std::vector<Range> ranges{range_of(execution.scratch)};
    std::ranges::transform(execution.inputs, std::back_inserter(ranges), range_of);
    std::ranges::transform(execution.outputs, std::back_inserter(ranges), range_of);
    WorkerStream::submit(execution.stream, [this, ranges = std::move(ranges)] { run(ranges); });
}

void Kernel::run(std::span<const Range> ranges) {
    std::chrono::nanoseconds total{0};
    const auto observe = [&](std::size_t index, const Counters& counters, std::chrono::nanoseconds time) {
        total += time;
        if (!connection_.profiler.is_recording()) return;
        connection_.profiler.record(
            {.name = info_.steps[index].name,
             .nodes = info_.steps[index].nodes,
             .total_ms = std::chrono::duration<double, std::milli>(time).count(),
             .vendor_metrics = {{"simulated_multiply_accumulates", counters.multiply_accumulates},
                                {"simulated_bytes_moved", counters.bytes_moved},
                                {"simulated_cycles", counters.cycles}}},
            std::chrono::steady_clock::now() - time);
    };
    connection_.device.run(executable_, ranges, observe);
    runs_.record(total);
    connection_.runs.record(total);
}

std::vector<std::byte> Kernel::serialize() const {
    std::vector<std::byte> binary(binary_.get().size);
    connection_.device.read(range_of(binary_.get()), binary);
    return binary;
}

}  // namespace npu
