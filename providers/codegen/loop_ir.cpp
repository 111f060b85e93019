#include "codegen/loop_ir.hpp"

#include <bit>
#include <cmath>

namespace backplane::codegen::ir {

Value Value::like(double number) const {
    return builder->number(type.element, number);
}

Value Builder::emit(Instruction instruction) {
    const Type type = instruction.type;
    function_.code.push_back(std::move(instruction));
    return {this, static_cast<Id>(function_.code.size() - 1), type};
}

Value Builder::emit_lanewise(Instruction instruction, const std::vector<Value>& operands) {
    for (const Value& operand : operands) {
        instruction.type.lanes = std::max(instruction.type.lanes, operand.type.lanes);
    }
    for (const Value& operand : operands)
        instruction.operands.push_back(splat(operand, instruction.type.lanes).id);
    return emit(std::move(instruction));
}

Value Builder::buffer(std::string name, DataType element) {
    return emit({.opcode = Opcode::buffer, .type = {element}, .name = std::move(name)});
}

Value Builder::scalar(std::string name, DataType element) {
    return emit({.opcode = Opcode::scalar, .type = {element}, .name = std::move(name)});
}

Value Builder::array(std::string name, DataType element, std::int64_t count) {
    return emit({.opcode = Opcode::array,
                 .type = {element},
                 .immediate = static_cast<std::uint64_t>(count),
                 .name = std::move(name)});
}

Value Builder::variable(std::string name, Type type) {
    return emit({.opcode = Opcode::variable, .type = type, .name = std::move(name)});
}

Value Builder::read(Value variable) {
    return emit({.opcode = Opcode::read, .type = variable.type, .operands = {variable.id}});
}

void Builder::write(Value variable, Value value) {
    emit({.opcode = Opcode::write, .operands = {variable.id, splat(value, variable.type.lanes).id}});
}

Value Builder::bits(DataType element, std::uint64_t bits) {
    return emit({.opcode = Opcode::constant, .type = {element}, .immediate = bits});
}

Value Builder::number(DataType element, double number) {
    if (element == DataType::f64) return bits(element, std::bit_cast<std::uint64_t>(number));
    if (element == DataType::f32)
        return bits(element, std::bit_cast<std::uint32_t>(static_cast<float>(number)));
    if (element == DataType::boolean) return bits(element, number > 0 ? 1 : 0);
    if (!std::isinf(number))
        return bits(element, static_cast<std::uint64_t>(static_cast<std::int64_t>(number)));
    const std::uint64_t least =
        is_signed_integer(element) ? std::uint64_t{1} << ((8 * size_of(element)) - 1) : 0;
    return bits(element, number < 0 ? least : ~least);
}

Value Builder::lane_numbers(Type type) {
    return emit({.opcode = Opcode::lane_numbers, .type = type});
}

Value Builder::splat(Value value, int lanes) {
    if (value.type.lanes == lanes) return value;
    if (value.type.lanes != 1) fail(ErrorCode::internal, "vectors of different lengths meet");
    const Type type{value.type.element, lanes};
    if (const Instruction& source = function_.code[value.id]; source.opcode == Opcode::constant) {
        return emit({.opcode = Opcode::constant, .type = type, .immediate = source.immediate});
    }
    return emit({.opcode = Opcode::splat, .type = type, .operands = {value.id}});
}

Value Builder::pick_lanes(Value vector, int first, int count) {
    return emit({.opcode = Opcode::pick_lanes,
                 .type = {vector.type.element, count},
                 .operands = {vector.id},
                 .immediate = static_cast<std::uint64_t>(first)});
}

Value Builder::any(Value mask) {
    return mask.type.lanes == 1 ? mask : emit({.opcode = Opcode::any, .operands = {mask.id}});
}

Value Builder::compute(Op op, const std::vector<Value>& operands) {
    return emit_lanewise({.opcode = Opcode::compute, .type = operands.back().type, .op = op}, operands);
}

Value Builder::cast(Value value, DataType to) {
    if (value.type.element == to) return value;
    if (to == DataType::boolean) return compare(Comparison::not_equal, value, value.like(0));
    if (is_floating(value.type.element) && is_integer(to) && size_of(to) <= 2) {
        // x86 saturates one lane at a time, but clamps whole vectors.
        const double span = std::ldexp(1, 8 * static_cast<int>(size_of(to)));
        const double least = is_signed_integer(to) ? -span / 2 : 0;
        if (least != 0) value = select(equal(value, value), value, value.like(0));
        const Value above = greater(value, value.like(least));
        const Value clamped = lesser(above, value.like(least + span - 1));
        value = emit_lanewise(
            {.opcode = Opcode::compute, .type = {DataType::i32}, .op = Op::cast, .immediate = known_to_fit},
            {clamped});
    }
    if (is_floating(value.type.element) && is_integer(to) && !abilities_.saturates_casts)
        return saturate(value, to);
    return emit_lanewise({.opcode = Opcode::compute, .type = {to}, .op = Op::cast}, {value});
}

Value Builder::saturate(Value value, DataType to) {
    const bool is_signed = is_signed_integer(to);
    const double limit = std::ldexp(1, (8 * static_cast<int>(size_of(to))) - (is_signed ? 1 : 0));
    const Value least = value.like(is_signed ? -limit : 0);
    const Value fits = (least < value) & (value < value.like(limit));
    const Value converted =
        emit_lanewise({.opcode = Opcode::compute, .type = {to}, .op = Op::cast, .immediate = known_to_fit},
                      {select(fits, value, value.like(0))});
    return select(value.like(limit) <= value, number(to, HUGE_VAL),
                  select(value <= least, number(to, -HUGE_VAL), converted));
}

Value Builder::bitcast(Value value, DataType to) {
    return emit_lanewise({.opcode = Opcode::compute, .type = {to}, .op = Op::bitcast}, {value});
}

Value Builder::compare(Comparison comparison, Value left, Value right) {
    return emit_lanewise({.opcode = Opcode::compare, .comparison = comparison}, {left, right});
}

Value Builder::multiply_add(Value left, Value right, Value addend) {
    if (!is_floating(left.type.element)) return (left * right) + addend;
    return emit_lanewise({.opcode = Opcode::multiply_add, .type = left.type}, {left, right, addend});
}

Value Builder::pair_products(Value left, Value right) {
    if (abilities_.multiplies_pairs)
        return emit_lanewise({.opcode = Opcode::pair_products, .type = left.type}, {left, right});
    const auto high = [&](Value pair) { return compute(Op::shift_right, {pair, pair.like(16)}); };
    const auto low = [&](Value pair) { return high(compute(Op::shift_left, {pair, pair.like(16)})); };
    const Value low_left = low(left);
    const Value lows = low_left * low(right);
    const Value high_left = high(left);
    return multiply_add(high_left, high(right), lows);
}

Value Builder::quad_products(Value left, Value right, Value addend, ByteSigns signs) {
    if (abilities_.multiplies_quads && signs == ByteSigns::unsigned_by_small) {
        const Value pairs =
            emit_lanewise({.opcode = Opcode::byte_pair_products, .type = left.type}, {left, right});
        return addend + pair_products(pairs, pairs.like(0x1'0001));
    }
    if (abilities_.multiplies_quads) {
        return emit_lanewise({.opcode = Opcode::quad_products,
                              .type = left.type,
                              .immediate = static_cast<std::uint64_t>(signs)},
                             {addend, left, right});
    }
    for (int shift = 0; shift < 32; shift += 8) {
        const auto byte_of = [&](Value quad) {
            return compute(Op::shift_right,
                           {compute(Op::shift_left, {quad, quad.like(shift)}), quad.like(24)});
        };
        const Value factor =
            signs == ByteSigns::signed_by_signed ? byte_of(left) : byte_of(left) & left.like(255);
        addend = multiply_add(factor, byte_of(right), addend);
    }
    return addend;
}

void Builder::matrix(MatrixStep step, const std::vector<Value>& operands) {
    Instruction instruction{.opcode = Opcode::matrix, .immediate = static_cast<std::uint64_t>(step)};
    for (const Value& operand : operands) instruction.operands.push_back(operand.id);
    emit(std::move(instruction));
}

std::vector<Id> Builder::address_operands(Value buffer, const Address& address) {
    return {buffer.id, address.offset.id, address.stride ? address.stride->id : none,
            address.mask ? splat(*address.mask, address.lanes).id : none};
}

Value Builder::load(Value buffer, const Address& address) {
    return emit({.opcode = Opcode::load,
                 .type = {buffer.type.element, address.lanes},
                 .operands = address_operands(buffer, address)});
}

void Builder::store(Value buffer, const Address& address, Value value) {
    std::vector<Id> operands = address_operands(buffer, address);
    operands.push_back(splat(value, address.lanes).id);
    emit({.opcode = Opcode::store,
          .type = {buffer.type.element, address.lanes},
          .operands = std::move(operands)});
}

void Builder::prefetch(Value buffer, Value offset) {
    emit({.opcode = Opcode::prefetch, .operands = {buffer.id, offset.id}});
}

void Builder::keep_order() {
    emit({.opcode = Opcode::keep_order});
}

void Builder::loop(std::string name, Value begin, Value end, const std::function<void(Value)>& body) {
    body(emit({.opcode = Opcode::loop,
               .type = begin.type,
               .operands = {begin.id, end.id},
               .name = std::move(name)}));
    emit({.opcode = Opcode::end});
}

void Builder::unrolled_loop(std::string name, std::int64_t trips, const std::function<void(Value)>& body) {
    loop(std::move(name), index(0), index(trips), [&](Value counter) {
        function_.code[counter.id].immediate = unrolled;
        body(counter);
    });
}

void Builder::branch(Value condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
    emit({.opcode = Opcode::branch, .operands = {condition.id}});
    then();
    emit({.opcode = Opcode::otherwise});
    if (otherwise) otherwise();
    emit({.opcode = Opcode::end});
}

Value Builder::call(std::string_view name, const std::vector<Value>& arguments, const Helper& body) {
    if (!abilities_.runs_on_many_threads || !function_.name.empty()) return body(arguments);
    const std::string full_name = concatenate(name, '_', arguments.front().type.element);
    std::vector<Function>& helpers = function_.helpers;
    const auto number =
        static_cast<std::size_t>(std::ranges::find(helpers, full_name, &Function::name) - helpers.begin());
    if (number == helpers.size()) {
        Builder helper(abilities_);
        helper.function_.name = full_name;
        std::vector<Value> parameters;
        parameters.reserve(arguments.size());
        for (const Value& argument : arguments)
            parameters.push_back(helper.scalar("x", argument.type.element));
        const Value result = body(parameters);
        helper.emit({.opcode = Opcode::result, .type = result.type, .operands = {result.id}});
        helpers.push_back(std::move(helper).finish());
    }
    Instruction instruction{.opcode = Opcode::call,
                            .type = helpers[number].code.back().type,
                            .immediate = number,
                            .name = full_name};
    for (const Value& argument : arguments) instruction.operands.push_back(argument.id);
    return emit(std::move(instruction));
}

Value Builder::thread() {
    return emit({.opcode = Opcode::thread, .type = {abilities_.index}, .name = "thread"});
}

Value Builder::workgroup() {
    return emit({.opcode = Opcode::workgroup, .type = {abilities_.index}, .name = "workgroup"});
}

Value Builder::shared(std::string name, DataType element, std::int64_t count) {
    return emit({.opcode = Opcode::shared,
                 .type = {element},
                 .immediate = static_cast<std::uint64_t>(count),
                 .name = std::move(name)});
}

void Builder::barrier() {
    emit({.opcode = Opcode::barrier});
}

Value Builder::shuffle_xor(Value value, std::int64_t distance) {
    return emit({.opcode = Opcode::shuffle_xor,
                 .type = value.type,
                 .operands = {value.id},
                 .immediate = static_cast<std::uint64_t>(distance)});
}

Value Builder::fragment(FragmentStep step, const std::vector<Value>& operands) {
    Instruction instruction{
        .opcode = Opcode::fragment, .immediate = static_cast<std::uint64_t>(step), .name = "fragment"};
    for (const Value& operand : operands) instruction.operands.push_back(operand.id);
    return emit(std::move(instruction));
}

Value operator+(Value left, Value right) {
    return left.builder->compute(Op::add, {left, right});
}
Value operator-(Value left, Value right) {
    return left.builder->compute(Op::sub, {left, right});
}
Value operator*(Value left, Value right) {
    return left.builder->compute(Op::mul, {left, right});
}
Value operator/(Value left, Value right) {
    return left.builder->compute(Op::div, {left, right});
}
Value operator&(Value left, Value right) {
    return left.builder->compute(Op::bit_and, {left, right});
}
Value operator|(Value left, Value right) {
    return left.builder->compute(Op::bit_or, {left, right});
}
Value operator^(Value left, Value right) {
    return left.builder->compute(Op::bit_xor, {left, right});
}
Value operator<<(Value x, int count) {
    return x.builder->compute(Op::shift_left, {x, x.like(count)});
}
Value operator>>(Value x, int count) {
    return x.builder->compute(Op::shift_right, {x, x.like(count)});
}
Value operator<(Value left, Value right) {
    return left.builder->compare(Comparison::less, left, right);
}
Value operator<=(Value left, Value right) {
    return left.builder->compare(Comparison::less_equal, left, right);
}
Value operator!(Value condition) {
    return condition.builder->compute(Op::bit_xor, {condition, condition.like(1)});
}
Value equal(Value left, Value right) {
    return left.builder->compare(Comparison::equal, left, right);
}
Value select(Value condition, Value then, Value otherwise) {
    return condition.builder->compute(Op::select, {condition, then, otherwise});
}
Value lesser(Value left, Value right) {
    return select(left < right, left, right);
}
Value greater(Value left, Value right) {
    return select(right < left, left, right);
}

}  // namespace backplane::codegen::ir
