#include "codegen/cursor.hpp"

#include <bit>

namespace backplane::codegen {

using ir::Value;

Dim Cursor::bind(std::string_view name, const Dim& extent, Value value) {
    const std::string unique = concatenate(name, '#', bound_.size());
    bound_.emplace(unique, code_.cast(value, code_.abilities().index));
    return Dim::index(unique, extent);
}

Dim Cursor::hold(std::string_view name, const Dim& extent, const Dim& expression) {
    return expression.is_constant() ? expression : bind(name, extent, value(expression));
}

void Cursor::place(const Coordinates& indices, const Dim& position) {
    Shape extents;
    for (const Dim& index : indices) extents.push_back(extent_of({&index, 1}));
    const Coordinates at = delinearize(position, extents);
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
        if (const std::string* name = indices[axis].as_symbol()) placed_.insert_or_assign(*name, at[axis]);
    }
}

void Cursor::loop(std::string_view name, const Dim& extent, const Dim& begin, const Dim& end,
                  const std::function<void(const Dim&)>& body) {
    if (provably_at_most(end, begin)) return;
    if (end - begin == 1) {
        body(begin);
        return;
    }
    const Value first = value(begin);
    code_.loop(std::string(name), first, value(end),
               [&](Value counter) { body(bind(name, extent, counter)); });
}

void Cursor::vector_loop(const Dim& extent, int lanes, const Dim& begin, const Dim& end,
                         const std::function<void(const Dim&, const Dim&)>& body) {
    lanes_ = lanes;
    const Dim whole = floor_div(extent, lanes);
    const auto visit = [&](const Dim& vector) { body(vector, (vector * lanes) + lane()); };
    loop("vector", whole, begin, min(end, whole), visit);
    if (whole * lanes != extent) {
        const Value reaches_tail = is_nonnegative(end - whole - 1);
        code_.branch(reaches_tail, [&] {
            with_mask(is_nonnegative(extent - 1 - (whole * lanes) - lane()), [&] { visit(whole); });
        });
    }
    lanes_ = 1;
}

void Cursor::at_vector(const Dim& first, int lanes, const std::function<void(const Dim&)>& body) {
    lanes_ = lanes;
    body(first + lane());
    lanes_ = 1;
}

void Cursor::with_mask(Value condition, const std::function<void()>& body) {
    const std::optional<Value> outer = mask_;
    mask_ = outer ? *outer & condition : condition;
    code_.branch(code_.any(*mask_), body);
    mask_ = outer;
}

void Cursor::where(Value condition, const std::function<void()>& then,
                   const std::function<void()>& otherwise) {
    if (condition.type.lanes == 1) {
        code_.branch(condition, then, otherwise);
        return;
    }
    with_mask(condition, then);
    if (otherwise) with_mask(!condition, otherwise);
}

bool Cursor::varies(const Dim& resolved) const {
    return any_symbol(resolved, [&](const Dim::Atom& atom) {
        const auto found = bound_.find(atom.name);
        return atom.name == "lane" || (found != bound_.end() && found->second.type.lanes > 1);
    });
}

std::optional<Cursor::Ramp> Cursor::as_ramp(const Dim& resolved) const {
    const std::optional<Dim> stride = stride_along(resolved, lane());
    if (!stride || varies(*stride)) return std::nullopt;
    const Dim first = resolved - (*stride * lane());
    return varies(first) ? std::nullopt : std::optional(Ramp{first, *stride});
}

Value Cursor::number(const Dim& expression) {
    if (code_.abilities().index == DataType::i64) return value(expression);
    return expression.is_constant()
               ? code_.bits(DataType::i64, static_cast<std::uint64_t>(expression.offset()))
               : argument(expression, DataType::i64);
}

Value Cursor::argument(const Dim& expression, DataType type) {
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
        if (arguments_[i] == expression && parameters_[i].type.element == type) return parameters_[i];
    }
    arguments_.push_back(expression);
    return parameters_.emplace_back(code_.scalar("size", type));
}

Value Cursor::is_nonnegative(const Dim& expression) {
    const Dim resolved = resolve(expression);
    const Value zero = code_.index(0);
    if (!varies(resolved)) return zero <= emit(resolved);
    // A boundary between two vectors is the same test for all lanes.
    if (const Dim coarse = floor_div(resolved, lanes_); !varies(coarse)) return zero <= emit(coarse);

    // Comparing in 32 bits takes half the registers.
    constexpr std::int64_t limit = 1 << 30;
    const std::optional<Ramp> ramp = as_ramp(resolved);
    if (!ramp || !ramp->stride.is_constant() || std::abs(ramp->stride.offset()) >= limit / lanes_) {
        return zero <= emit(resolved);
    }
    const Value first = code_.cast(emit(min(max(ramp->first, -limit), limit)), DataType::i32);
    const Value steps = code_.lane_numbers({DataType::i32, lanes_});
    return steps * first.like(static_cast<double>(-ramp->stride.offset())) <= first;
}

ir::Address Cursor::address(const Dim& offset) {
    const Dim resolved = resolve(offset);
    if (!varies(resolved)) return {emit(resolved)};
    const std::optional<Ramp> ramp = as_ramp(resolved);
    if (!ramp) return {emit(resolved), lanes_, std::nullopt, mask_};
    return {emit(ramp->first), lanes_, ramp->stride == 1 ? std::nullopt : std::optional(emit(ramp->stride)),
            mask_};
}

Value Cursor::emit(const Dim& resolved) {
    std::optional<Value> sum;
    for (const Dim::Term& term : resolved.terms()) {
        Value value = emit(*term.factors.front());
        for (const Dim::Factor& atom : std::span(term.factors).subspan(1)) value = value * emit(*atom);
        if (term.coefficient != 1) value = value * code_.index(term.coefficient);
        sum = sum ? *sum + value : value;
    }
    if (!sum) return code_.index(resolved.offset());
    return resolved.offset() == 0 ? *sum : *sum + code_.index(resolved.offset());
}

Value Cursor::emit(const Dim::Atom& atom) {
    using Kind = Dim::Atom::Kind;
    const auto is_index = [](const Dim::Atom& named) { return named.kind == Kind::index; };
    if (atom.kind == Kind::symbol ||
        (code_.abilities().runs_on_many_threads && !any_symbol(Dim(atom), is_index)))
        return argument(Dim(atom), code_.abilities().index);
    if (atom.kind == Kind::floor_div) return emit_floor_div(atom.left, atom.right);
    if (!atom.is_named()) {
        const Value left = emit(atom.left);
        return (atom.kind == Kind::min ? ir::lesser : ir::greater)(left, emit(atom.right));
    }
    if (atom.name == "lane") return code_.lane_numbers({DataType::i64, lanes_});
    if (const auto found = bound_.find(atom.name); found != bound_.end()) return found->second;
    fail(ErrorCode::internal, "index ", atom.name, " is used outside its loop");
}

Value Cursor::emit_floor_div(const Dim& dividend, const Dim& divisor) {
    const Value left = emit(dividend);
    const auto constant = static_cast<std::uint64_t>(divisor.offset());
    if (divisor.is_constant() && std::has_single_bit(constant)) {
        return code_.compute(Op::shift_right, {left, code_.index(std::countr_zero(constant))});
    }
    const Value zero = code_.index(0);
    Value right = emit(divisor);
    // Only an empty tensor's shape divides by zero, but it must not trap.
    if (!divisor.is_constant()) right = select(equal(right, zero), code_.index(1), right);
    if (provably_at_most(0, dividend) && provably_at_most(0, divisor)) {
        const DataType natural = left.type.element == DataType::i64 ? DataType::u64 : DataType::u32;
        const Value unsigned_left = code_.cast(left, natural);
        return code_.cast(unsigned_left / code_.cast(right, natural), left.type.element);
    }
    const Value quotient = left / right;
    const Value remainder = left - (quotient * right);
    const Value rounded_up =
        (!equal(remainder, zero)) & (code_.compute(Op::bit_xor, {remainder, right}) < zero);
    return quotient - code_.cast(rounded_up, left.type.element);
}

}  // namespace backplane::codegen
