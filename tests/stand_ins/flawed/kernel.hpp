#pragma once

#include <condition_variable>

#include "arithmetic.hpp"
#include "gather.hpp"
#include "memory.hpp"

namespace flawed {

/// Where each value lies in the scratch memory.
struct Layout final : KernelState {
    std::vector<std::size_t> offsets;
    std::vector<std::size_t> sizes;
    std::vector<Integers> shapes;
};

/// Stages its inputs in scratch memory, computes there, and copies the outputs out.
class Kernel final : public CustomKernel {
public:
    /// A saved kernel is this text, and then whether it computes in full precision.
    static constexpr std::string_view saved_header = "flawed kernel";

    Kernel(Memory& memory, Graph graph, bool is_precise)
        : memory_(memory),
          graph_(std::move(graph)),
          is_precise_(is_precise),
          code_(memory.allocate(4096, 256)) {}
    ~Kernel() override {
        if (!has("leaks_kernel_memory")) memory_.free(code_);
    }

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols, const Services&) override {
        const std::scoped_lock lock(mutex_);
        if (!symbols_ || !has("keeps_first_shapes")) symbols_ = bind_symbols(symbols_of(graph_), symbols);
        auto layout = std::make_unique<Layout>();
        for (const Value& value : graph_.values) {
            layout->offsets.push_back(layout->scratch_bytes);
            layout->sizes.push_back(evaluate(value.type.byte_size(), *symbols_));
            layout->shapes.push_back(evaluate(value.type.shape, *symbols_));
            layout->scratch_bytes += layout->sizes.back();
        }
        return layout;
    }

    void execute(const Execution& execution) override {
        pass_through("execute");
        execution.services.cancellation.throw_if_requested();
        QueueStream::submit(
            execution.stream,
            [this, layout = static_cast<const Layout*>(execution.state), scratch = execution.scratch,
             inputs = std::vector(execution.inputs.begin(), execution.inputs.end()),
             outputs = std::vector(execution.outputs.begin(), execution.outputs.end())] {
                run(*layout, scratch, inputs, outputs);
            });
    }

    [[nodiscard]] std::vector<std::byte> serialize() const override {
        const auto header = std::as_bytes(std::span(saved_header));
        std::vector<std::byte> bytes(header.begin(), header.end());
        bytes.push_back(static_cast<std::byte>(is_precise_ && !has("lossy_serialization")));
        return bytes;
    }

private:
    static std::span<std::byte> bytes_of(DeviceBuffer buffer, std::size_t size) {
        if (size > buffer.size) fail(ErrorCode::invalid_argument, "a buffer is too small for its tensor");
        if (has("ignores_offset")) buffer.offset = 0;
        return {host_address(buffer), size};
    }

    void run(const Layout& layout, const DeviceBuffer& lent, std::span<const DeviceBuffer> inputs,
             std::span<const DeviceBuffer> outputs) {
        std::unique_lock lock(mutex_);
        std::span<std::byte> scratch = bytes_of(lent, layout.scratch_bytes);
        if (has("shared_scratch")) {
            if (scratch.size() > own_scratch_.size()) own_scratch_ = scratch_for_all(scratch.size());
            scratch = own_scratch_;
        }
        const auto place = [&](ValueId value) {
            return scratch.subspan(layout.offsets[value], layout.sizes[value]);
        };
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            const std::span<std::byte> staged = place(graph_.inputs.at(i));
            const std::span<std::byte> input = bytes_of(inputs[i], staged.size());
            std::ranges::copy(input, staged.begin());
            if (has("modifies_input") && !input.empty()) input.back() = ~input.back();
        }
        const std::uint64_t run = ++runs_;
        // Leaves the window open until another thread has come through it, so that the race is always lost.
        another_run_.notify_all();
        if (has("shared_scratch")) {
            another_run_.wait_for(lock, std::chrono::milliseconds(20), [&] { return runs_ != run; });
        }
        for (const Node& node : graph_.nodes) compute(node, layout, place, run);
        for (std::size_t i = 0; i < outputs.size(); ++i) store(place(graph_.outputs.at(i)), outputs[i]);
        if (has("writes_past_scratch") && !scratch.empty())
            std::memset(scratch.data() + scratch.size(), 0, 4);
    }

    void compute(const Node& node, const Layout& layout,
                 const std::function<std::span<std::byte>(ValueId)>& place, std::uint64_t run) const {
        const std::span<std::byte> result = place(node.output());
        if (node.op == Op::constant) {
            std::ranges::copy(node.weight->bytes(), result.begin());
            return;
        }
        if (result.empty() && has("fails_on_empty"))
            fail(ErrorCode::invalid_argument, "a launch has no threads");
        const DataType type = graph_.type(node.output()).element;
        if (node.op == Op::gather) {
            std::vector<Operand> operands;
            operands.reserve(node.inputs.size());
            for (const ValueId input : node.inputs) operands.push_back({place(input), layout.shapes[input]});
            return gather(node.integers("sources"), operands, {result, layout.shapes[node.output()]},
                          size_of(type));
        }
        const auto loop = type == DataType::f32   ? combine_all<float>
                          : type == DataType::i32 ? combine_all<std::int32_t>
                                                  : combine_all<std::int64_t>;
        loop(node.op, place(node.inputs[0]).data(), place(node.inputs[1]).data(), result.data(),
             result.size() / size_of(type));
        if (type != DataType::f32 || node.op == Op::max) return;
        if (!is_precise_) change_floats(result, [](std::uint32_t bits) { return bits & 0xffff0000U; });
        if (has("falsely_deterministic") && run % 2 == 0) {
            change_floats(result, [](std::uint32_t bits) { return bits ^ 1U; });
        }
    }

    static void store(std::span<const std::byte> result, const DeviceBuffer& buffer) {
        std::byte* output = bytes_of(buffer, result.size()).data();
        if (result.empty()) {
            if (has("writes_on_empty") && output != nullptr) std::memset(output, 0, 4);
            return;
        }
        if (has("leaves_output_unwritten")) result = result.first(result.size() - 4);
        for (std::size_t i = 0; i < result.size(); ++i) {
            output[i] = has("assumes_zeroed_output") ? output[i] | result[i] : result[i];
        }
        if (has("writes_past_output")) std::memset(output + result.size(), 0, 4);
        if (has("writes_before_output")) std::memset(output - 4, 0, 4);
    }

    /// Earlier ones stay, since another thread may be using one.
    std::span<std::byte> scratch_for_all(std::size_t size) { return scratch_blocks_.emplace_back(size); }

    Memory& memory_;
    Graph graph_;
    bool is_precise_;
    DeviceBuffer code_;
    std::mutex mutex_;
    std::condition_variable another_run_;
    std::uint64_t runs_ = 0;
    std::optional<SymbolValues> symbols_;
    std::deque<std::vector<std::byte>> scratch_blocks_;
    std::span<std::byte> own_scratch_;
};

}  // namespace flawed
