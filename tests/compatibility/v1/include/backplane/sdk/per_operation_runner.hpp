#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/owned_buffer.hpp>
#include <backplane/sdk/per_operation_plan.hpp>

// The kernel that calls a vendor's functions one after another. Used by per_operation.hpp.

namespace backplane::detail::per_operation {

inline DeviceBuffer part_of(DeviceBuffer buffer, std::uint64_t offset, std::uint64_t size) {
    if (offset != 0)
        buffer.alignment = std::min(buffer.alignment, std::uint64_t{1} << std::countr_zero(offset));
    buffer.offset += offset;
    buffer.size = size;
    return buffer;
}

/// A reshape or a broadcast to a tensor that is not empty. A repeated part doubles with each copy.
inline void copy_repeating(DeviceMemory& memory, const DeviceBuffer& from, const std::int64_t* from_shape,
                           const DeviceBuffer& to, const std::int64_t* to_shape, Stream* stream) {
    if (from.size == to.size) return memory.copy_between(from, to, stream);
    const auto rows = static_cast<std::uint64_t>(*from_shape);
    const std::uint64_t from_row = from.size / rows;
    const std::uint64_t to_row = to.size / static_cast<std::uint64_t>(*to_shape);
    for (std::uint64_t row = 0; row < rows; ++row) {
        copy_repeating(memory, part_of(from, row * from_row, from_row), from_shape + 1,
                       part_of(to, row * to_row, to_row), to_shape + 1, stream);
    }
    for (std::uint64_t filled = rows * to_row; filled < to.size; filled *= 2) {
        const std::uint64_t size = std::min(filled, to.size - filled);
        memory.copy_between(part_of(to, 0, size), part_of(to, filled, size), stream);
    }
}

/// A weight where the device can read it. A device in the host's memory reads an aligned one in place.
struct Constant {
    Constant(DeviceMemory& memory, ValueId constant, Weight weight, std::uint64_t element_size)
        : value(constant) {
        const std::span<const std::byte> bytes = weight->bytes();
        if (memory.space() == BP_MEMORY_HOST &&
            std::bit_cast<std::uintptr_t>(bytes.data()) % element_size == 0) {
            buffer = {const_cast<std::byte*>(bytes.data()), 0, bytes.size(), element_size, 0, BP_MEMORY_HOST};
            in_place = std::move(weight);
            return;
        }
        buffer = copy.emplace(memory, bytes.size(), tensor_alignment).get();
        if (!bytes.empty()) memory.copy_to_device(bytes, buffer, nullptr);
        weight->release_pages();
    }

    ValueId value;
    DeviceBuffer buffer{};
    Weight in_place;
    std::optional<OwnedBuffer> copy;
};

class Runner final : public CustomKernel {
public:
    Runner(const std::string& name, Graph subgraph, std::span<const OperationKernel* const> kernels,
           CompilationOptions options, DeviceMemory& memory, HostTimerProfiler& profiler,
           const Services& services)
        : graph_(std::move(subgraph)),
          symbols_(symbols_of(graph_)),
          schedule_(graph_, kernels),
          options_(std::move(options)),
          memory_(memory),
          profiler_(profiler) {
        for (Node& node : graph_.nodes) {
            services.cancellation.throw_if_requested();
            if (node.op != Op::constant) continue;
            const TensorType& type = graph_.type(node.output());
            constants_.emplace_back(memory, node.output(), node.weight, size_of(type.element));
            if (type.element_count().offset() > OperationCall::largest_readable_constant) node.weight.reset();
        }
        info_.name = name;
        for (const Step& step : schedule_.steps) {
            KernelStep& described = info_.steps.emplace_back();
            described.name = concatenate(name, '.', info_.steps.size() - 1);
            described.description =
                concatenate(name_of(*step.node), step.kernel != nullptr ? "" : " by copying");
            for (const Origin& origin : step.node->origins) described.nodes.push_back(origin.name);
        }
    }

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols, const Services&) override {
        return std::make_unique<Plan>(graph_, schedule_, bind_symbols(symbols_, symbols));
    }

    void execute(const Execution& execution) override {
        if (execution.state == nullptr) fail(ErrorCode::invalid_argument, "the kernel was not prepared");
        auto& plan = static_cast<Plan&>(*execution.state);
        locate_tensors(plan, execution);
        for (std::size_t index = 0; index < schedule_.steps.size(); ++index) {
            execution.services.cancellation.throw_if_requested();
            // The host's clock tells the time of queued work only if it waits before and after.
            const bool waits = execution.stream != nullptr && profiler_.is_recording();
            if (waits) execution.stream->record()->wait();
            const auto timer = profiler_.time(info_.steps[index]);
            perform(schedule_.steps[index], plan, execution);
            if (waits) execution.stream->record()->wait();
        }
    }

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override {
        std::uint64_t bytes = 0;
        for (const Constant& constant : constants_) bytes += constant.copy ? constant.buffer.size : 0;
        return bytes;
    }
    [[nodiscard]] KernelInfo info() const override { return info_; }

private:
    void locate_tensors(Plan& plan, const Execution& execution) const {
        if (execution.inputs.size() != graph_.inputs.size() ||
            execution.outputs.size() != graph_.outputs.size())
            fail(ErrorCode::invalid_argument, "the kernel got the wrong number of inputs or outputs");
        const auto locate = [&](ValueId value, const DeviceBuffer& within, std::uint64_t offset) {
            DeviceBuffer& buffer = plan.tensors[value].buffer;
            if (buffer.size != 0 && offset + buffer.size > within.size)
                fail(ErrorCode::invalid_argument, "a buffer is too small for ", graph_.type(value));
            buffer = part_of(within, offset, buffer.size);
        };
        for (const Constant& constant : constants_) locate(constant.value, constant.buffer, 0);
        for (std::size_t i = 0; i < graph_.inputs.size(); ++i)
            locate(graph_.inputs[i], execution.inputs[i], 0);
        for (std::size_t i = 0; i < graph_.outputs.size(); ++i)
            locate(graph_.outputs[i], execution.outputs[i], 0);
        for (std::size_t i = 0; i < plan.offsets.size(); ++i)
            locate(plan.intermediates[i], execution.scratch, plan.offsets[i]);
    }

    void perform(const Step& step, Plan& plan, const Execution& execution) const {
        plan.arguments.clear();
        for (const auto* values : {&step.operands, &step.node->outputs}) {
            for (const ValueId value : *values)
                plan.arguments.emplace_back(plan.tensors[value]).buffer =
                    plan.tensors[schedule_.owners[value]].buffer;
        }
        const auto operands = std::span(plan.arguments).first(step.operands.size());
        const auto results = std::span(plan.arguments).subspan(step.operands.size());
        if (std::ranges::all_of(results, [](const DeviceTensor& result) { return result.count == 0; }))
            return;
        if (step.kernel == nullptr) {
            return copy_repeating(memory_, operands[0].buffer, operands[0].shape.data(), results[0].buffer,
                                  results[0].shape.data(), execution.stream);
        }
        try {
            step.kernel->run({graph_, *step.node, operands, results, plan.symbols, options_, execution.stream,
                              execution.services});
        } catch (const Error& error) {
            if (step.node->origins.empty() || error.code() == ErrorCode::cancelled) throw;
            fail(error.code(), step.node->origins.front(), ": ", error.what());
        } catch (const std::bad_alloc&) {
            throw;
        } catch (const std::exception& error) {
            if (step.node->origins.empty()) throw;
            fail(ErrorCode::internal, step.node->origins.front(), ": ", error.what());
        }
    }

    Graph graph_;
    std::vector<std::string> symbols_;
    Schedule schedule_;
    CompilationOptions options_;
    DeviceMemory& memory_;
    HostTimerProfiler& profiler_;
    std::vector<Constant> constants_;
    KernelInfo info_;
};

}  // namespace backplane::detail::per_operation
