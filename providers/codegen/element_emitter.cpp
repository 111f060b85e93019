#include "codegen/element_emitter.hpp"

#include <ranges>

#include "codegen/arithmetic.hpp"
#include "codegen/halves.hpp"
#include "codegen/segments.hpp"

namespace backplane::codegen {

using ir::Value;

void ElementEmitter::scoped(const std::function<void()>& body) {
    const auto outer = std::ssize(known_);
    body();
    known_.erase(known_.begin() + outer, known_.end());
}

std::optional<Value> ElementEmitter::recall(const Access& element) const {
    for (const Known& known : std::views::reverse(known_)) {
        if (known.value == element.value && (!known.at || *known.at == element.at)) return known.result;
    }
    return std::nullopt;
}

Value ElementEmitter::evaluate(const Access& element) {
    return plan_.stored[element.value] ? load(element) : compute(element);
}

Value ElementEmitter::compute(const Access& element) {
    if (const std::optional<Value> known = recall(element)) return *known;
    const Value result = emit_node(*map_.producer(element.value), element.at);
    known_.push_back({element.value, element.at, result});
    return result;
}

void ElementEmitter::reorder_constant(ValueId value, AxisOrder order) {
    if (!buffers_.contains(value)) reordered_.emplace(value, std::move(order));
}

void ElementEmitter::keep_window(ValueId value, const Dim& first, const Dim& count) {
    window_starts_.emplace(value, first);
    buffers_.emplace(value, local_buffer(map_.graph().type(value).element, count));
}

Dim ElementEmitter::offset_of(const Access& element) const {
    const auto reordered = reordered_.find(element.value);
    const Dim offset = offset_in(element.at, map_.graph().shape(element.value),
                                 reordered != reordered_.end() ? reordered->second : layouts_[element.value]);
    return has_window(element.value) ? offset - window_starts_.at(element.value) : offset;
}

Value ElementEmitter::buffer_of(ValueId value) {
    if (const auto found = buffers_.find(value); found != buffers_.end()) return found->second;
    Operand& operand = operands_.emplace_back(Operand{Operand::Kind::tensor, value});
    if (const auto reordered = reordered_.find(value); reordered != reordered_.end()) {
        operand = {Operand::Kind::reordered_constant, value, reordered->second};
    }
    return buffers_.emplace(value, code_.buffer("tensor", held_as(map_.graph().type(value).element)))
        .first->second;
}

Value ElementEmitter::local_buffer(DataType element, const Dim& count) {
    operands_.push_back({Operand::Kind::local, 0, {}, TensorType{element, {count}}.byte_size()});
    return code_.buffer("row", held_as(element));
}

Value ElementEmitter::load(const Access& element) {
    const TensorType& type = map_.graph().type(element.value);
    if (bakes_single_numbers_ && map_.is_constant(element.value) && type.element_count() == 1) {
        const std::uint64_t bits = scalar_bits(*map_.producer(element.value));
        return code_.bits(held_as(type.element),
                          type.element == DataType::boolean ? std::min<std::uint64_t>(bits, 1) : bits);
    }
    const Value buffer = buffer_of(element.value);
    return code_.load(buffer, cursor_.address(offset_of(element)));
}

void ElementEmitter::store(const Access& element, Value value) {
    const Value buffer = buffer_of(element.value);
    const ir::Address address = cursor_.address(offset_of(element));
    code_.store(buffer, address, address.lanes < value.type.lanes ? code_.pick_lanes(value, 0, 1) : value);
}

Value ElementEmitter::emit_node(const Node& node, const Coordinates& at) {
    if (node.op == Op::iota)
        return code_.cast(cursor_.value(at[static_cast<std::size_t>(node.integer("axis"))]), DataType::i64);
    if (node.op == Op::dim) return emit_dim(node, at);
    if (SegmentReduction::is(node)) return emit_segment_reduction(node, at);
    if (trust_in(node) != Trust::none) return emit_trusted_gather(node, at);
    if (node.op == Op::gather && !map_.is_view(node)) {
        const Value result = result_variable(node, at);
        address_data(node, at,
                     [&](const Coordinates& source) { assign(result, {node.inputs[0], source, {}}); });
        return code_.read(result);
    }
    const std::vector<Access> operands = map_.operands_at(node, at);
    if (node.op == Op::pad || node.op == Op::concat) {
        const Value result = result_variable(node, at);
        assign_first_that_holds(result, operands);
        return code_.read(result);
    }
    if (map_.is_view(node) || node.op == Op::scatter) return evaluate(operands.front());
    std::vector<Value> values;
    values.reserve(operands.size());
    for (const Access& operand : operands) values.push_back(evaluate(operand));
    return emit_pointwise(map_, node, values);
}

Value ElementEmitter::emit_dim(const Node& node, const Coordinates& at) {
    const Value position = cursor_.value(linearize(at, node.dims("shape")));
    Value result = code_.bits(DataType::i64, 0);
    std::int64_t next = 0;
    for (const Dim& dim : node.dims("values")) {
        const Value is_next = equal(position, code_.index(next++));
        result = select(is_next, cursor_.number(dim), result);
    }
    return result;
}

Value ElementEmitter::emit_trusted_gather(const Node& node, const Coordinates& at) {
    const Shape& data = map_.graph().shape(node.inputs[0]);
    auto next_index = node.inputs.begin() + 1;
    Coordinates target;
    for (const std::int64_t source : node.integers("sources")) {
        target.push_back(source >= 0 ? at[static_cast<std::size_t>(source)]
                                     : cursor_.bind("index", data[target.size()],
                                                    evaluate(map_.index_at(*next_index++, at))));
    }
    return evaluate({node.inputs[0], target, {}});
}

Value ElementEmitter::accumulate(Combiner combiner, Value total, const Access& term) {
    const Node* product = plan_.stored[term.value] || recall(term) ? nullptr : map_.producer(term.value);
    if (combiner != Combiner::add || product == nullptr || product->op != Op::mul ||
        total.type.element == DataType::boolean)
        return combine(combiner, total, evaluate(term));
    const Value left = evaluate({product->inputs[0], term.at, {}});
    return code_.multiply_add(left, evaluate({product->inputs[1], term.at, {}}), total);
}

Value ElementEmitter::emit_segment_reduction(const Node& node, const Coordinates& at) {
    const SegmentReduction reduction = SegmentReduction::of(node);
    const Value total = result_variable(node, at);
    code_.write(total, evaluate({reduction.initial, at, {}}));
    const Value begin = evaluate({reduction.begins, {at[0]}, {}});
    const Value end = evaluate({reduction.ends, {at[0]}, {}});
    const auto add_edge = [&](Value edge, const std::optional<Value>& has_edge) {
        Coordinates term = at;
        term[0] = cursor_.bind("edge", map_.graph().shape(reduction.terms)[0], edge);
        scoped([&] {
            const Value before = code_.read(total);
            const Value after = accumulate(reduction.combiner, before, {reduction.terms, term, {}});
            code_.write(total, has_edge ? select(*has_edge, after, before) : after);
        });
    };
    if (begin.type.lanes == 1 && end.type.lanes == 1) {
        const DataType index = code_.abilities().index;
        const Value first = code_.cast(begin, index);
        code_.loop("edge", first, code_.cast(end, index), [&](Value edge) { add_edge(edge, std::nullopt); });
    } else {
        // Each lane has a segment of its own, and all wait for the longest.
        Value lengths = end - begin;
        if (cursor_.mask()) lengths = select(*cursor_.mask(), lengths, lengths.like(0));
        code_.loop("turn", code_.index(0), combine_lanes(Combiner::max, lengths), [&](Value turn) {
            const Value has_edge = turn < lengths;
            cursor_.where(has_edge, [&] { add_edge(begin + turn, has_edge); });
        });
    }
    return code_.read(total);
}

Value ElementEmitter::result_variable(const Node& node, const Coordinates& at) {
    const bool varies = std::ranges::any_of(at, [&](const Dim& dim) { return cursor_.varies_by_lane(dim); });
    const Value variable = code_.variable(
        "element", {held_as(map_.graph().type(node.output()).element), varies ? cursor_.lanes() : 1});
    code_.write(variable, variable.like(0));
    return variable;
}

void ElementEmitter::assign(Value variable, const Access& element) {
    if (map_.graph().type(element.value).element_count() == 0) return;
    scoped([&] {
        const Value value = evaluate(element);
        const bool masked = cursor_.mask() && variable.type.lanes > 1;
        code_.write(variable, masked ? select(*cursor_.mask(), value, code_.read(variable)) : value);
    });
}

void ElementEmitter::assign_first_that_holds(Value variable, std::span<const Access> choices) {
    if (choices.size() == 1) {
        assign(variable, choices.front());
        return;
    }
    // Once one choice holds, so do all later ones, which allows a binary search.
    const std::span<const Access> earlier = choices.first(choices.size() / 2);
    // Tests that are the same for all lanes come first, as they need no masks.
    std::array<std::optional<Value>, 2> tests;
    for (const Dim& condition : earlier.back().conditions) {
        const Value holds = cursor_.is_nonnegative(condition);
        std::optional<Value>& test = tests.at(holds.type.lanes > 1 ? 1 : 0);
        test = test ? *test & holds : holds;
    }
    std::function<void()> emit = [&] { assign_first_that_holds(variable, earlier); };
    for (const std::optional<Value>& test : std::views::reverse(tests)) {
        if (!test) continue;
        emit = [&, inner = emit] {
            cursor_.where(*test, inner,
                          [&] { assign_first_that_holds(variable, choices.subspan(earlier.size())); });
        };
    }
    emit();
}

void ElementEmitter::address_data(const Node& node, const Coordinates& at,
                                  const std::function<void(const Coordinates&)>& body) {
    const Shape& data = map_.graph().shape(node.inputs[0]);
    auto next_index = node.inputs.begin() + (node.op == Op::scatter ? 2 : 1);
    Value all_in_range = code_.number(DataType::boolean, 1);
    Coordinates target;
    for (const std::int64_t source : node.integers("sources")) {
        if (source >= 0) {
            target.push_back(at[static_cast<std::size_t>(source)]);
            continue;
        }
        const Dim& extent = data[target.size()];
        const Value size = cursor_.number(extent);
        const Value index = evaluate(map_.index_at(*next_index++, at));
        const Value negative = index < index.like(0);
        const Value wrapped = select(negative, index + size, index);
        const Value as_unsigned = code_.cast(wrapped, DataType::u64);
        const Value in_range = as_unsigned < code_.cast(size, DataType::u64);
        if (node.op != Op::gather || node.integer("in_range") == 0)
            report_fault(node, !in_range, index, size);
        all_in_range = all_in_range & in_range;
        target.push_back(cursor_.bind("index", extent, wrapped));
    }
    cursor_.where(all_in_range, [&] { body(target); });
}

void ElementEmitter::report_fault(const Node& node, Value out_of_range, Value index, Value extent) {
    if (!fault_) {
        operands_.push_back({Operand::Kind::fault});
        fault_ = code_.buffer("fault", DataType::i64);
    }
    // Unrolled code meets the same node again.
    if (std::ranges::count(checks_, &node) == 0) checks_.push_back(&node);
    const std::int64_t check = std::ranges::find(checks_, &node) - checks_.begin();
    cursor_.where(out_of_range, [&] {
        if (index.type.lanes > 1) {
            const Value least = identity_of(code_, Combiner::max, DataType::i64);
            index = combine_lanes(Combiner::max, select(*cursor_.mask(), index, least));
        }
        constexpr std::int64_t fields = sizeof(IndexFault) / sizeof(std::int64_t);
        std::int64_t field = code_.abilities().runs_on_many_threads ? check * fields : 0;
        for (const Value& value : {extent.like(static_cast<double>(check + 1)), index, extent}) {
            code_.store(*fault_, {code_.index(field++)}, value);
        }
    });
}

}  // namespace backplane::codegen
