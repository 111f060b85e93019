#include <backplane/graph/operations.hpp>

#include "codegen/arithmetic.hpp"
#include "codegen/halves.hpp"
#include "tpu/stablehlo/context.hpp"

// The generators' shared arithmetic gives a primitive as scalar code. Here each of its instructions is
// applied to whole tensors.

namespace backplane::tpu::stablehlo {
namespace {

namespace ir = codegen::ir;
using codegen::is_half;

std::string_view spelling_of(Op op, DataType element) {
    switch (op) {
        case Op::round: return "round_nearest_even";
        case Op::exp: return "exponential";
        case Op::sin: return "sine";
        case Op::cos: return "cosine";
        case Op::sub: return "subtract";
        case Op::mul: return "multiply";
        case Op::div: return "divide";
        case Op::rem: return "remainder";
        case Op::pow: return "power";
        case Op::min: return "minimum";
        case Op::max: return "maximum";
        case Op::shift_right:
            return is_signed_integer(element) ? "shift_right_arithmetic" : "shift_right_logical";
        default: return info(op).name;
    }
}

/// Both sides of a branch are computed, and a loop goes on until every element is done.
class Vectorizer {
public:
    Vectorizer(Writer& write, const ir::Function& function, Tensors operands)
        : write_(write), code_(function.code), shape_(operands.front().shape), values_(std::move(operands)) {
        next_ = values_.size();
        values_.resize(code_.size());
    }

    Tensor value_of(ir::Id result) && {
        run(std::nullopt);
        return values_[result];
    }

private:
    /// Up to the end of the block. Variables change only where `mask` holds.
    void run(const std::optional<Tensor>& mask) {
        while (next_ < code_.size()) {
            const std::size_t id = next_++;
            const ir::Instruction& instruction = code_[id];
            Tensors operands;
            for (const ir::Id operand : instruction.operands) operands.push_back(values_[operand]);
            switch (instruction.opcode) {
                case ir::Opcode::otherwise:
                case ir::Opcode::end: return;
                case ir::Opcode::variable:
                    values_[id] = write_.bits({instruction.type.element, shape_}, 0);
                    variables_.push_back(id);
                    break;
                case ir::Opcode::write:
                    values_[instruction.operands[0]] =
                        mask ? write_.map("select", {*mask, operands[1], operands[0]}) : operands[1];
                    break;
                case ir::Opcode::branch:
                    run(within(mask, operands[0]));
                    run(within(mask, write_.map("not", operands)));
                    break;
                case ir::Opcode::loop: run_loop(id, mask, operands[0], operands[1]); break;
                default: values_[id] = compute(instruction, operands);
            }
        }
    }

    Tensor within(const std::optional<Tensor>& mask, const Tensor& condition) {
        return mask ? write_.map("and", {*mask, condition}) : condition;
    }

    void run_loop(std::size_t counter, const std::optional<Tensor>& mask, const Tensor& begin,
                  const Tensor& end) {
        std::vector<std::size_t> carried = variables_;
        carried.push_back(counter);
        values_[counter] = begin;
        const auto gather = [&] {
            Tensors state;
            for (const std::size_t id : carried) state.push_back(values_[id]);
            return state;
        };
        const auto adopt = [&](const Tensors& state) {
            for (std::size_t i = 0; i < carried.size(); ++i) values_[carried[i]] = state[i];
        };
        const Tensors first = gather();
        const std::vector<Type> types(first.begin(), first.end());
        const auto is_active = [&](const Tensors& state) {
            return within(mask, write_.compare("LT", state.back(), end));
        };
        const std::string condition = write_.region(types, [&](const Tensors& state) {
            const Tensor no = write_.bits({DataType::boolean, {}}, 0);
            return Tensors{
                write_.reshape(write_.reduce("or", is_active(state), no, counting(shape_.size())), {})};
        });
        const std::string body = write_.region(types, [&](const Tensors& state) {
            adopt(state);
            run(is_active(state));
            values_[counter] = write_.map("add", {state.back(), write_.number(begin, 1)});
            return gather();
        });
        variables_.resize(carried.size() - 1);
        adopt(write_.apply_many("while", first, types, {}, {condition, body}));
    }

    Tensor compute(const ir::Instruction& instruction, const Tensors& operands) {
        constexpr std::array directions{"EQ", "NE", "LT", "LE"};
        const DataType element = instruction.type.element;
        switch (instruction.opcode) {
            case ir::Opcode::constant: return constant(element, instruction.immediate);
            case ir::Opcode::read: return operands[0];
            case ir::Opcode::compare:
                return write_.compare(directions.at(static_cast<std::size_t>(instruction.comparison)),
                                      operands[0], operands[1]);
            case ir::Opcode::multiply_add:
                return write_.map("add", {write_.map("multiply", {operands[0], operands[1]}), operands[2]});
            case ir::Opcode::compute: break;
            default: fail(ErrorCode::internal, "an instruction has no form for whole tensors");
        }
        if (instruction.op == Op::cast) return write_.convert(operands[0], element);
        if (instruction.op == Op::bitcast) return write_.bitcast(operands[0], element);
        return write_.map(spelling_of(instruction.op, element), operands);
    }

    /// XLA would regroup sums and products of the floats that it knows, and so undo their rounding.
    Tensor constant(DataType element, std::uint64_t bits) {
        const Tensor scalar = write_.bits({element, {}}, bits);
        return write_.broadcast(is_floating(element) ? write_.map("optimization_barrier", {scalar}) : scalar,
                                shape_);
    }

    Writer& write_;
    const std::vector<ir::Instruction>& code_;
    Integers shape_;
    Tensors values_;  ///< By instruction. The first are the operands.
    std::vector<std::size_t> variables_;
    std::size_t next_ = 0;
};

Tensor from_shared_arithmetic(Context& context, Op op, Tensors operands, DataType result,
                              const Attributes& attributes) {
    const bool makes_up = context.style.keeps_subnormals;
    ir::Builder code({.has_math_library = !makes_up,
                      .flushes_f32 = makes_up,
                      .flushes_f64 = makes_up,
                      .index = DataType::i32});
    Graph graph;
    Node node{.op = op, .outputs = {graph.add_value({result, {}})}, .attributes = attributes};
    std::vector<ir::Value> scalars;
    for (Tensor& operand : operands) {
        node.inputs.push_back(graph.add_value({operand.element, {}}));
        operand = context.write.bitcast(operand, codegen::held_as(operand.element));
        scalars.push_back(code.scalar("x", operand.element));
    }
    const ir::Id id = codegen::emit_pointwise(codegen::AccessMap(graph), node, scalars).id;
    const ir::Function function = std::move(code).finish();
    return context.write.bitcast(Vectorizer(context.write, function, std::move(operands)).value_of(id),
                                 result);
}

/// Whether StableHLO's own operation does all that the primitive must.
bool is_native(Op op, DataType element, bool keeps_subnormals) {
    if (op == Op::min || op == Op::max) return !is_floating(element) || !keeps_subnormals;
    // Taking a subnormal operand for zero changes these by less than the least normal number.
    constexpr std::array indifferent{Op::round, Op::exp, Op::sin, Op::cos, Op::tanh};
    return std::ranges::count(indifferent, op) != 0;
}

}  // namespace

Tensor Context::widen(const Tensor& x) {
    return is_half(x.element) ? write.convert(x, DataType::f32) : x;
}

Tensor lower_pointwise(Context& context, Op op, Tensors operands, DataType result,
                       const Attributes& attributes) {
    Writer& write = context.write;
    if (op == Op::select) return write.map("select", operands);
    if (op == Op::bitcast) return write.bitcast(operands[0], result);
    for (Tensor& operand : operands) operand = context.widen(operand);
    const DataType element = operands[0].element;
    if (op == Op::cast) {
        // Only bf16 has numbers that are subnormal in f32.
        const bool only_rounds = element == DataType::f32 && is_half(result) &&
                                 (result == DataType::f16 || !context.style.keeps_subnormals);
        if (element == result || only_rounds) return write.convert(operands[0], result);
        return from_shared_arithmetic(context, op, operands, result, {{"type", to_attribute(result)}});
    }
    if (is_half(result))
        return lower_pointwise(context, Op::cast,
                               {lower_pointwise(context, op, operands, element, attributes)}, result);
    if (op == Op::erf) return error_function(write, operands[0]);
    if (is_native(op, element, context.style.keeps_subnormals))
        return write.map(spelling_of(op, element), operands);
    return from_shared_arithmetic(context, op, operands, result, attributes);
}

}  // namespace backplane::tpu::stablehlo
