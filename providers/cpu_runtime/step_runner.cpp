#include "cpu_runtime/step_runner.hpp"

namespace backplane::cpu_runtime {
namespace {

using codegen::Operand;

/// Handing work to another thread takes about a microsecond; it should get several times that.
constexpr std::int64_t least_cycles_per_thread = 12'000;
constexpr std::uint64_t cache_line_pair = 128;

}  // namespace

SizedStep::SizedStep(const codegen::cpu::Step& scheduled, const LoadedCode& loaded,
                     const SymbolValues& symbols, std::size_t most_threads)
    : step(&scheduled), code(&loaded), scalars(2, 0), tasks(evaluate(scheduled.tasks, symbols)) {
    for (const std::string& name : scheduled.symbols) scalars.push_back(symbols.at(name));
    const std::int64_t useful_threads =
        std::min(tasks, evaluate(scheduled.cost, symbols) / least_cycles_per_thread);
    threads = std::min(static_cast<std::size_t>(std::max<std::int64_t>(useful_threads, 1)), most_threads);
    for (const Operand& operand : scheduled.operands) {
        local_offsets.push_back(local_bytes);
        auto bytes = static_cast<std::uint64_t>(evaluate(operand.bytes, symbols));
        if (operand.kind == Operand::Kind::fault) {
            fault_offset = local_bytes;
            bytes = sizeof(codegen::IndexFault);
        }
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
    const auto memory_of = [&](std::size_t thread) { return local_memory + (thread * step.local_bytes); };
    const auto work = [&](std::size_t index) {
        Thread& thread = threads_[index];
        if (step.fault_offset) new (memory_of(index) + *step.fault_offset) codegen::IndexFault();
        for (std::size_t i = 0; i < operands.size(); ++i) {
            const bool is_local =
                operands[i].kind == Operand::Kind::local || operands[i].kind == Operand::Kind::fault;
            thread.buffers[i] = is_local ? memory_of(index) + step.local_offsets[i] : buffers[i];
        }
        std::ranges::copy(step.scalars, thread.scalars.begin());
        const auto call = [&](std::int64_t first, std::int64_t end) {
            thread.scalars[0] = first;
            thread.scalars[1] = end;
            step.code->call(step.step->function, {thread.buffers.data(), operands.size()},
                            {thread.scalars.data(), step.scalars.size()});
        };
        if (step.threads == 1) {
            call(0, step.tasks);
        } else {
            shares_.work(index, call);
        }
    };
    if (step.threads > 1) shares_.deal(step.tasks, step.threads);
    executor.parallel_for(step.threads, work);
    for (std::size_t thread = 0; step.fault_offset && thread < step.threads; ++thread) {
        const auto& fault =
            *std::launder(reinterpret_cast<codegen::IndexFault*>(memory_of(thread) + *step.fault_offset));
        if (fault.check != 0) fault.report(step.step->checks.at(static_cast<std::size_t>(fault.check - 1)));
    }
}

}  // namespace backplane::cpu_runtime
