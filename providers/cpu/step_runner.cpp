#include "cpu/step_runner.hpp"

namespace backplane::cpu {
namespace {

using codegen::Operand;

/// Handing work to another thread takes about a microsecond; it should get several times that.
constexpr std::int64_t least_cycles_per_thread = 12'000;
constexpr std::uint64_t cache_line_pair = 128;

}  // namespace

SizedStep::SizedStep(const codegen::cpu::Step& scheduled, NativeFunction code, const SymbolValues& symbols,
                     std::size_t most_threads)
    : step(&scheduled), function(code), scalars(2, 0), tasks(evaluate(scheduled.tasks, symbols)) {
    for (const std::string& name : scheduled.symbols) scalars.push_back(symbols.at(name));
    const std::int64_t useful_threads =
        std::min(tasks, evaluate(scheduled.cost, symbols) / least_cycles_per_thread);
    threads = std::min(static_cast<std::size_t>(std::max<std::int64_t>(useful_threads, 1)), most_threads);
    for (const Operand& operand : scheduled.operands) {
        local_offsets.push_back(local_bytes);
        const auto bytes = static_cast<std::uint64_t>(evaluate(operand.bytes, symbols));
        local_bytes += (bytes + cache_line_pair - 1) / cache_line_pair * cache_line_pair;
    }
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
                     const Executor& executor) {
    if (step.tasks <= 0) return;
    const std::vector<Operand>& operands = step.step->operands;
    const auto work = [&](std::size_t index) {
        Thread& thread = threads_[index];
        thread.fault = {};
        for (std::size_t i = 0; i < operands.size(); ++i) {
            thread.buffers[i] = buffers[i];
            if (operands[i].kind == Operand::Kind::fault) thread.buffers[i] = &thread.fault;
            if (operands[i].kind == Operand::Kind::local) {
                thread.buffers[i] = local_memory + (index * step.local_bytes) + step.local_offsets[i];
            }
        }
        std::ranges::copy(step.scalars, thread.scalars.begin());
        const auto call = [&](std::int64_t first, std::int64_t end) {
            thread.scalars[0] = first;
            thread.scalars[1] = end;
            step.function(thread.buffers.data(), thread.scalars.data());
        };
        if (step.threads == 1) {
            call(0, step.tasks);
        } else {
            shares_.work(index, call);
        }
    };
    if (step.threads > 1) shares_.deal(step.tasks, step.threads);
    executor.parallel_for(step.threads, work);
    if (step.step->checks.empty()) return;
    for (const Thread& thread : std::span(threads_).first(step.threads)) {
        if (thread.fault.check != 0)
            thread.fault.report(step.step->checks.at(static_cast<std::size_t>(thread.fault.check - 1)));
    }
}

}  // namespace backplane::cpu
