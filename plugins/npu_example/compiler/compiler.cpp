#include "compiler/compiler.hpp"

#include <thread>

#include <backplane/sdk/arena.hpp>

#include "compiler/fusion.hpp"
#include "compiler/translation.hpp"
#include "driver/binary.hpp"

namespace npu {

using namespace backplane;

namespace {

constexpr std::uint64_t scratch_alignment = 64;

Operand dense(std::uint32_t area, DataType type, std::uint64_t offset, Sizes shape) {
    Sizes strides(shape.size(), 1);
    for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    return {area, type, offset, std::move(shape), std::move(strides)};
}

Operand reshaped(const Operand& x, Sizes shape) {
    return dense(x.area, x.type, x.offset, std::move(shape));
}

bool is_dense(const Operand& x) {
    return x.strides == reshaped(x, x.shape).strides;
}

Operand transposed(const Operand& x, const Integers& order) {
    Operand view = x;
    for (std::size_t axis = 0; axis < order.size(); ++axis) {
        view.shape[axis] = x.shape[order[axis]];
        view.strides[axis] = x.strides[order[axis]];
    }
    return view;
}

Operand repeated(Operand x, const Sizes& shape) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (std::exchange(x.shape[axis], shape[axis]) != shape[axis]) x.strides[axis] = 0;
    }
    return x;
}

Operand with_axes_last(const Operand& x, const Integers& axes) {
    Integers order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order,
                                  [&](std::int64_t axis) { return std::ranges::count(axes, axis) == 0; });
    return transposed(x, order);
}

Operand for_each_channel(Operand bias, const Sizes& image) {
    const std::int64_t stride = bias.strides.front();
    bias.shape = image;
    bias.strides.assign(image.size(), 0);
    bias.strides[1] = stride;
    return bias;
}

Window window_of(const Node& node, Sizes sizes) {
    const auto amounts = [&](std::string_view name) {
        return node.attributes.contains(name) ? evaluate(node.dims(name), {}) : Sizes(sizes.size(), 0);
    };
    return {sizes,          node.integers("strides"), node.integers("dilations"),
            amounts("low"), amounts("counted_low"),   amounts("counted_high")};
}

class Compiler {
public:
    explicit Compiler(const Graph& graph)
        : graph_(graph), producers_(producers_of(graph)), operands_(graph.values.size()) {
        program_.area_bytes.resize(first_argument_area);
        for (const ValueId input : graph.inputs) operands_[input] = add_argument(input);
        for (const ValueId output : graph.outputs) outputs_.emplace(output, add_argument(output));
    }

    void translate(const Selection& selection) {
        const Match& match = selection.match;
        const Node* main = match.find(Op::convolution);
        if (main == nullptr) main = match.find(Op::dot);
        if (main == nullptr) main = match.nodes.front();

        Instruction instruction{translation_of(*main)->opcode,
                                translation_of(*match.nodes.back())->activation};
        for (const auto& [variable, slot] : operand_slots) {
            if (const std::optional<ValueId> value = match.find(variable))
                instruction.*slot = operand_for(*value);
        }
        if (main->op == Op::convolution) {
            instruction.window =
                window_of(*main, {instruction.y.shape.begin() + 2, instruction.y.shape.end()});
            if (instruction.bias)
                instruction.bias = for_each_channel(instruction.bias, sizes_of(match.result));
        } else if (main->op == Op::max_pool || main->op == Op::average_pool) {
            instruction.window = window_of(*main, main->integers("window"));
        } else if (main->op == Op::reduce) {
            instruction.x = with_axes_last(instruction.x, main->integers("axes"));
            if (combiner_of(main->attributes) == Combiner::max) instruction.opcode = Opcode::max_rows;
        }
        const auto output = outputs_.extract(match.result);
        instruction.result = output ? output.mapped() : add_scratch(match.result);
        operands_[match.result] = instruction.result;
        emit(std::move(instruction), selection);
    }

    std::vector<std::byte> finish() && {
        // The outputs that are left are views, which no instruction has written.
        for (const auto& [value, argument] : outputs_) copy(operand_for(value), argument, *producers_[value]);
        place_in_scratch();
        program_.area_bytes[weights_area] = weights_.size();
        return encode(program_, weights_);
    }

private:
    [[nodiscard]] Sizes sizes_of(ValueId value) const { return evaluate(graph_.shape(value), {}); }

    /// Constants and views are worked out when an instruction first reads them.
    const Operand& operand_for(ValueId value) {
        if (!operands_[value]) {
            const Node& node = *producers_[value];
            operands_[value] = node.op == Op::constant ? pack(node) : view(node);
        }
        return operands_[value];
    }

    Operand view(const Node& node) {
        Operand x = operand_for(node.inputs[0]);
        if (node.op == Op::cast) return x;
        if (node.op == Op::transpose) return transposed(x, node.integers("order"));
        if (node.op == Op::broadcast) return repeated(x, sizes_of(node.output()));
        if (!is_dense(x)) x = copy(x, add_scratch(node.inputs[0]), node);
        return reshaped(x, sizes_of(node.output()));
    }

    Operand pack(const Node& constant) {
        const DataType type = graph_.type(constant.output()).element;
        const Operand packed =
            dense(weights_area, stored_type(type), weights_.size(), sizes_of(constant.output()));
        const std::span<const std::byte> bytes = constant.weight->bytes();
        if (type == DataType::f32) {
            weights_.resize(weights_.size() + packed.bytes());
            for (std::size_t i = 0; i < bytes.size() / sizeof(float); ++i) {
                float number = 0;  // Weights may be unaligned.
                std::memcpy(&number, &bytes[i * sizeof(float)], sizeof(float));
                const Half rounded(number);
                std::memcpy(&weights_[packed.offset + (i * sizeof(Half))], &rounded, sizeof(Half));
            }
        } else {
            weights_.insert(weights_.end(), bytes.begin(), bytes.end());
        }
        constant.weight->release_pages();
        return packed;
    }

    Operand add_argument(ValueId value) {
        const auto area = static_cast<std::uint32_t>(program_.area_bytes.size());
        Operand argument = dense(area, graph_.type(value).element, 0, sizes_of(value));
        program_.area_bytes.push_back(argument.bytes());
        return argument;
    }

    /// For the result of the next instruction. Until `place_in_scratch`, its offset is its number.
    Operand add_scratch(ValueId value) {
        const DataType type = stored_type(graph_.type(value).element);
        Operand tensor = dense(scratch_area, type, lifetimes_.size(), sizes_of(value));
        lifetimes_.push_back({tensor.bytes(), program_.instructions.size(), program_.instructions.size()});
        return tensor;
    }

    void place_in_scratch() {
        const auto for_each_use = [&](const auto& visit) {
            for (std::size_t index = 0; index < program_.instructions.size(); ++index) {
                for (const auto& [name, slot] : operand_slots) {
                    Operand& operand = program_.instructions[index].*slot;
                    if (operand.area == scratch_area) visit(operand.offset, index);
                }
            }
        };
        for_each_use([&](std::uint64_t number, std::size_t index) { lifetimes_[number].last = index; });
        const ArenaPlan plan = plan_arena(lifetimes_, scratch_alignment);
        for_each_use([&](std::uint64_t& offset, std::size_t /*index*/) { offset = plan.offsets[offset]; });
        program_.area_bytes[scratch_area] = plan.size;
    }

    Operand copy(const Operand& from, Operand to, const Node& cause) {
        emit({.result = to, .x = from}, {{{&cause}, {}, cause.output()}, {}});
        return to;
    }

    void emit(Instruction instruction, const Selection& selection) {
        KernelStep step = step_for(graph_, selection.match, selection.rule);
        // The graph counts four bytes for an f32, of which the device would have stored two.
        const DataType type = graph_.type(selection.match.result).element;
        const std::uint64_t saved = step.saved_bytes.value_or(0) / size_of(type) * size_of(stored_type(type));
        instruction.note = {std::move(step.description), std::move(step.nodes), std::move(step.rule), saved};
        program_.instructions.push_back(std::move(instruction));
    }

    const Graph& graph_;
    std::vector<const Node*> producers_;
    std::vector<Operand> operands_;       ///< By value.
    std::map<ValueId, Operand> outputs_;  ///< Those that are still to be written.
    std::vector<Lifetime> lifetimes_;
    std::vector<std::byte> weights_;
    Program program_;
};

/// Long work asks often whether it is still wanted.
void linger(std::chrono::milliseconds time, const Cancellation& cancellation) {
    const auto end = std::chrono::steady_clock::now() + time;
    cancellation.throw_if_requested();
    while (std::chrono::steady_clock::now() < end) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        cancellation.throw_if_requested();
    }
}

}  // namespace

std::vector<std::byte> compile(const Graph& subgraph, const CompilerOptions& options,
                               const Services& services) {
    constexpr const char* stage = "compiling for the NPU";
    const std::vector<Selection> selections = select_instructions(subgraph, options.fuse);
    Compiler compiler(subgraph);
    for (std::size_t done = 0; done < selections.size(); ++done) {
        services.progress.report(stage, done, selections.size());
        linger(options.delay, services.cancellation);
        compiler.translate(selections[done]);
    }
    services.progress.report(stage, selections.size(), selections.size());
    return std::move(compiler).finish();
}

}  // namespace npu
