#include "cpu_runtime/step_runner.hpp"

#include "cpu_runtime/packing.hpp"

namespace backplane::cpu_runtime {
namespace {

using codegen::Operand;

/// Handing work to another thread takes about a microsecond; it should get several times that.
constexpr std::int64_t least_cycles_per_thread = 12'000;
constexpr std::uint64_t cache_line_pair = 128;
/// Looking for cancellation may read a clock, which would show in the time of a small step.
constexpr std::int64_t cycles_per_poll = 1'000'000;
/// What calling a step takes, however little it does.
constexpr std::int64_t cycles_per_call = 100;

}  // namespace

SizedStep::SizedStep(const codegen::cpu::Step& scheduled, const LoadedCode& loaded,
                     const SymbolValues& symbols, std::size_t most_threads)
    : step(&scheduled),
      code(&loaded),
      scalars(2, 0),
      tasks(evaluate(scheduled.tasks, symbols)),
      cycles(std::max(evaluate(scheduled.cost, symbols), cycles_per_call)),
      tasks_per_poll(std::max<std::int64_t>(tasks / ((cycles / cycles_per_poll) + 1), 1)) {
    for (const std::string& name : scheduled.symbols) scalars.push_back(symbols.at(name));
    const std::int64_t useful_threads = std::min(tasks, cycles / least_cycles_per_thread);
    threads = std::min(static_cast<std::size_t>(std::max<std::int64_t>(useful_threads, 1)), most_threads);
    Packing local(cache_line_pair);
    for (const Operand& operand : scheduled.operands) {
        if (operand.kind == Operand::Kind::fault) {
            fault_offset = local_offsets.emplace_back(local.add(sizeof(codegen::IndexFault)));
        } else {
            local_offsets.push_back(local.add(evaluate(operand.bytes, symbols)));
        }
    }
    local_bytes = local.size();
}

StepRunner::StepRunner(std::span<const SizedStep> steps, std::size_t most_threads)
    : threads_(most_threads), shares_(most_threads) {
    std::size_t most_arguments = 0;
    for (const SizedStep& step : steps)
        most_arguments = std::max({most_arguments, step.scalars.size(), step.step->operands.size()});
    // The slack keeps one thread's arguments off the cache lines of the next one's.
    most_arguments += cache_line_pair / sizeof(void*);
    for (Thread& thread : threads_) {
        thread.buffers.resize(most_arguments);
        thread.scalars.resize(most_arguments);
    }
}

void StepRunner::run(const SizedStep& step, std::span<void* const> buffers, std::byte* local_memory,
                     const Services& services) {
    if (step.tasks <= 0) return;
    cycles_since_poll_ += std::min(step.cycles, cycles_per_poll);
    if (cycles_since_poll_ >= cycles_per_poll) {
        cycles_since_poll_ = 0;
        services.cancellation.throw_if_requested();
    }
    const std::vector<Operand>& operands = step.step->operands;
    const auto memory_of = [&](std::size_t thread) { return local_memory + (thread * step.local_bytes); };
    const auto work = [&](std::size_t index) {
        Thread& thread = threads_[index];
        if (step.fault_offset) new (memory_of(index) + *step.fault_offset) codegen::IndexFault();
        for (std::size_t i = 0; i < operands.size(); ++i)
            thread.buffers[i] =
                operands[i].has_value() ? buffers[i] : memory_of(index) + step.local_offsets[i];
        std::ranges::copy(step.scalars, thread.scalars.begin());
        std::int64_t until_poll = step.tasks_per_poll;
        const auto call = [&](std::int64_t first, std::int64_t end) {
            while (first < end) {
                if (until_poll == 0) {
                    services.cancellation.throw_if_requested();
                    until_poll = step.tasks_per_poll;
                }
                const std::int64_t count = std::min(end - first, until_poll);
                thread.scalars[0] = first;
                thread.scalars[1] = first + count;
                step.code->call(step.step->function, {thread.buffers.data(), operands.size()},
                                {thread.scalars.data(), step.scalars.size()});
                first += count;
                until_poll -= count;
            }
        };
        if (step.threads == 1) {
            call(0, step.tasks);
        } else {
            shares_.work(index, call);
        }
    };
    if (step.threads > 1) shares_.deal(step.tasks, step.threads);
    services.executor.parallel_for(step.threads, work);
    for (std::size_t thread = 0; step.fault_offset && thread < step.threads; ++thread) {
        const auto& fault =
            *std::launder(reinterpret_cast<codegen::IndexFault*>(memory_of(thread) + *step.fault_offset));
        if (fault.check != 0) fault.report(step.step->checks.at(static_cast<std::size_t>(fault.check - 1)));
    }
}

}  // namespace backplane::cpu_runtime
