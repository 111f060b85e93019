#include "codegen/arithmetic.hpp"
#include "codegen/cpu/schedule.hpp"
#include "codegen/segments.hpp"

// Work in which each element depends on the one before.

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

void for_each_position(Cursor& cursor, std::span<const Dim> indices, const std::function<void()>& body) {
    if (indices.empty()) {
        body();
        return;
    }
    cursor.loop("axis", extent_of(indices.first(1)), [&](const Dim& counter) {
        cursor.place({indices.front()}, counter);
        for_each_position(cursor, indices.subspan(1), body);
    });
}

/// One task for each line along the anchor's axis. `body` gets the frame's indices, and the one along it.
Dim for_each_line(const Workbench& bench, const std::function<void(const Coordinates&, const Dim&)>& body) {
    const Coordinates position = indices_over(bench.group.frame, "i");
    Coordinates lines = position;
    const Dim along = std::exchange(lines[static_cast<std::size_t>(bench.group.anchor->integer("axis"))], 0);
    return bench.for_each_task({extent_of(lines)}, [&](const Coordinates& task) {
        bench.cursor.place(lines, task[0]);
        body(position, along);
    });
}

/// NaN is the greatest.
Value is_less(Value x, Value y) {
    return (x < y) | (equal(x, x) & (!equal(y, y)));
}

/// Stably sorts the positions in the first half of `order` by their keys, merging them back and forth between
/// its halves. Gives the offset of the half in which they end up.
Value merge_sort(Value keys, Value order, Value length, bool descending) {
    ir::Builder& code = *keys.builder;
    const Value zero = code.index(0);
    const Value one = code.index(1);
    const Value source = code.variable("source", {DataType::i64});
    const Value taken = code.variable("taken", {DataType::i64});
    const auto merge = [&](Value begin, Value middle, Value end) {
        code.write(taken, zero);
        code.loop("place", begin, end, [&](Value place) {
            const Value left = place - code.read(taken);
            const Value right = middle + code.read(taken);
            const Value first = code.load(order, {code.read(source) + left});
            const Value second = code.load(order, {code.read(source) + lesser(right, end - one)});
            const Value first_key = code.load(keys, {first});
            const Value second_key = code.load(keys, {second});
            const Value overtakes =
                descending ? is_less(first_key, second_key) : is_less(second_key, first_key);
            const Value takes_second = (right < end) & ((middle <= left) | overtakes);
            code.store(order, {length - code.read(source) + place}, select(takes_second, second, first));
            code.write(taken, code.read(taken) + code.cast(takes_second, DataType::i64));
        });
    };
    code.write(source, zero);
    code.loop("pass", zero, code.index(62), [&](Value pass) {
        const Value width = code.compute(Op::shift_left, {one, pass});
        code.branch(width < length, [&] {
            code.loop("pair", zero, ((length - one) / (width + width)) + one, [&](Value pair) {
                const Value begin = pair * (width + width);
                const Value middle = lesser(begin + width, length);
                merge(begin, middle, lesser(middle + width, length));
            });
            code.write(source, length - code.read(source));
        });
    });
    return code.read(source);
}

}  // namespace

Workload schedule_scatter(const Workbench& bench) {
    const Node& scatter = *bench.group.anchor;
    const Coordinates position = indices_over(bench.group.frame, "i");
    const auto apply_update = [&](const Coordinates& at) {
        const Access target{bench.group.root, at, {}};
        const Value update = bench.elements.evaluate({scatter.inputs[1], position, {}});
        bench.elements.store(
            target, combine(combiner_of(scatter.attributes), bench.elements.evaluate(target), update));
    };
    const auto apply = [&] {
        bench.elements.scoped([&] { bench.elements.address_data(scatter, position, apply_update); });
    };
    // Updates along an axis that the data shares never meet.
    const int lanes = bench.tuning.machine.f32_lanes();
    const bool has_rows = bench.tuning.vectorizes() && !position.empty() &&
                          std::ranges::count(scatter.integers("sources"), std::ssize(position) - 1) != 0 &&
                          typical_value(bench.group.frame.back()) >= lanes;
    const auto apply_row = [&] {
        const Dim& length = bench.group.frame.back();
        bench.cursor.vector_loop(length, lanes, 0, ceil_div(length, lanes),
                                 [&](const Dim&, const Dim& element) {
                                     bench.cursor.place({position.back()}, element);
                                     apply();
                                 });
    };
    const Dim tasks = bench.for_each_task({}, [&](const Coordinates&) {
        if (!has_rows) return for_each_position(bench.cursor, position, apply);
        for_each_position(bench.cursor, std::span(position).first(position.size() - 1), apply_row);
    });
    return {tasks, product(bench.group.frame) * 2, "scatter"};
}

Workload schedule_grouping(const Workbench& bench) {
    ir::Builder& code = bench.code;
    Cursor& cursor = bench.cursor;
    const Grouping grouping = Grouping::of(*bench.group.anchor);
    const Coordinates edge = indices_over(bench.group.frame, "i");
    const Value result = bench.elements.buffer_of(bench.group.root);
    // A counting sort. Counts are kept two places on and cursors one, so that those end as the starts.
    const auto advance = [&](std::int64_t shift) {
        const Value slot =
            bench.elements.evaluate({bench.group.anchor->inputs[0], edge, {}}) + code.index(shift);
        const Value count = code.load(result, {slot});
        code.store(result, {slot}, count + code.index(1));
        return count;
    };
    const Dim tasks = bench.for_each_task({}, [&](const Coordinates&) {
        cursor.loop("segment", grouping.order_start(),
                    [&](const Dim& slot) { code.store(result, {cursor.value(slot)}, code.index(0)); });
        for_each_position(cursor, edge, [&] { bench.elements.scoped([&] { advance(2); }); });
        const Value total = code.variable("total", {DataType::i64});
        code.write(total, code.index(0));
        cursor.loop("segment", grouping.order_start(), [&](const Dim& slot) {
            code.write(total, code.read(total) + code.load(result, {cursor.value(slot)}));
            code.store(result, {cursor.value(slot)}, code.read(total));
        });
        for_each_position(cursor, edge, [&] {
            const Value place = advance(1);
            code.store(result, {cursor.value(grouping.order_start()) + place}, cursor.value(edge[0]));
        });
    });
    return {tasks, (bench.group.frame[0] * 8) + grouping.segments, "sort of edges"};
}

Workload schedule_scan(const Workbench& bench) {
    const Node& scan = *bench.group.anchor;
    const Combiner combiner = combiner_of(scan.attributes);
    const Dim tasks = for_each_line(bench, [&](const Coordinates& position, const Dim& along) {
        const Value total = bench.code.variable("total", {bench.map.graph().type(scan.output()).element});
        bench.code.write(total, identity_of(bench.code, combiner, total.type.element));
        for_each_position(bench.cursor, {&along, 1}, [&] {
            const Value term = bench.elements.evaluate({scan.inputs[0], position, {}});
            bench.code.write(total, combine(combiner, bench.code.read(total), term));
            bench.elements.store({bench.group.root, position, {}}, bench.code.read(total));
        });
    });
    return {tasks, product(bench.group.frame) * 4, "scan"};
}

Workload schedule_ranking(const Workbench& bench) {
    const Node& node = *bench.group.anchor;
    ir::Builder& code = bench.code;
    const Dim tasks = for_each_line(bench, [&](const Coordinates& position, const Dim& along) {
        const Dim length = extent_of({&along, 1});
        const Value keys =
            bench.elements.local_buffer(bench.map.graph().type(node.inputs[0]).element, length);
        const Value order = bench.elements.local_buffer(DataType::i64, length * 2);
        for_each_position(bench.cursor, {&along, 1}, [&] {
            const Value place = bench.cursor.value(along);
            code.store(keys, {place}, bench.elements.evaluate({node.inputs[0], position, {}}));
            code.store(order, {place}, place);
        });
        const Value sorted =
            merge_sort(keys, order, bench.cursor.value(length), node.integer("descending") != 0);
        for_each_position(bench.cursor, {&along, 1}, [&] {
            bench.elements.store({bench.group.root, position, {}},
                                 code.load(order, {sorted + bench.cursor.value(along)}));
        });
    });
    return {tasks, product(bench.group.frame) * 64, "sort"};
}

}  // namespace backplane::codegen::cpu
