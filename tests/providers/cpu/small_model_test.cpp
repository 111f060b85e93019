#include <catch2/catch_test_macros.hpp>

#include "core/runtime/allocations.hpp"
#include "providers/cpu/guarded_buffer.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

struct Overheads {
    std::size_t allocations = 0;
    std::size_t wake_ups = 0;
};

/// Of one run of a small perceptron, which may use eight threads.
Overheads overheads_of(std::int64_t batch) {
    Sketch sketch;
    ValueId x = sketch.tensor({Dim::symbol("batch"), 32});
    for (const Shape& layer : {Shape{32, 64}, Shape{64, 64}, Shape{64, 10}})
        x = sketch.apply(Op::tanh, {sketch.apply(Op::dot, {x, sketch.weight(layer)})});
    sketch.give(x);
    CpuProvider provider;
    const Compiled compiled(provider, sketch.graph());

    Overheads overheads;
    const bp_executor counting{sizeof(bp_executor), &overheads, 8,
                               [](void* counts, std::size_t count, bp_task task, void* argument) {
                                   ++static_cast<Overheads*>(counts)->wake_ups;
                                   while (count > 0) task(argument, --count);
                               }};
    const Services services{Executor(&counting), Cancellation()};
    const std::array sizes{batch};
    const std::unique_ptr<KernelState> state = compiled.kernel->prepare(sizes, services);
    const auto rows = static_cast<std::uint64_t>(batch);
    const GuardedBuffer input(rows * 32 * sizeof(float));
    const GuardedBuffer output(rows * 10 * sizeof(float));
    const GuardedBuffer scratch(state->scratch_bytes);
    const std::array inputs{input.buffer()};
    std::array outputs{output.buffer()};

    const std::size_t before = backplane::testing::allocations();
    compiled.kernel->execute({sizes, inputs, outputs, scratch.buffer(), state.get(), nullptr, services});
    overheads.allocations = backplane::testing::allocations() - before;
    return overheads;
}

}  // namespace

TEST_CASE("a run allocates nothing, and wakes threads only for enough work") {
    const Overheads tiny = overheads_of(1);
    CHECK(tiny.allocations == 0);
    CHECK(tiny.wake_ups == 0);
    const Overheads large = overheads_of(4096);
    CHECK(large.allocations == 0);
    CHECK(large.wake_ups > 0);
}

}  // namespace backplane::cpu::testing
