#include <bit>
#include <cmath>

#include "codegen/gpu/program.hpp"
#include "codegen/gpu/workbench.hpp"
#include "codegen/segments.hpp"

// A stable merge sort in which every element finds its own place: within a block by counting the keys before
// it, and then, round by round, by a binary search in the run next to its own.

namespace backplane::codegen::gpu {
namespace {

using ir::Value;

DataType unsigned_like(DataType type) {
    return size_of(type) == sizeof(std::uint64_t) ? DataType::u64 : DataType::u32;
}

/// An unsigned integer that sorts as `x` does: NaN is greatest, and the two zeros are equal.
Value as_key(Value x, DataType key_type) {
    ir::Builder& code = *x.builder;
    const Value sign = code.bits(key_type, std::uint64_t{1} << ((8 * size_of(key_type)) - 1));
    if (!is_floating(x.type.element)) {
        const Value key = code.cast(x, key_type);
        return is_signed_integer(x.type.element) ? key ^ sign : key;
    }
    const Value bits = code.bitcast(x, key_type);
    const Value magnitude = bits & (sign - sign.like(1));
    const Value is_nan = code.bitcast(x.like(HUGE_VAL), key_type) < magnitude;
    return select(is_nan, sign.like(HUGE_VAL), select(bits < sign, sign + magnitude, sign - magnitude));
}

/// How many of `count` items come before the first for which `is_before` does not hold.
Value count_before(Workbench& bench, Value count, const std::function<Value(Value item)>& is_before,
                   const Dim& most) {
    ir::Builder& code = bench.code;
    const Value low = code.variable("low", count.type);
    const Value high = code.variable("high", count.type);
    code.write(low, code.index(0));
    code.write(high, count);
    const std::uint64_t largest = most.is_constant()
                                      ? static_cast<std::uint64_t>(most.offset())
                                      : (std::uint64_t{1} << ((8 * size_of(count.type.element)) - 1)) - 1;
    code.loop("halving", code.index(0), code.index(static_cast<std::int64_t>(std::bit_width(largest))),
              [&](Value) {
                  const Value begin = code.read(low);
                  const Value end = code.read(high);
                  code.branch(begin < end, [&] {
                      const Value middle = begin + ((end - begin) >> 1);
                      code.branch(
                          is_before(middle), [&] { code.write(low, middle + code.index(1)); },
                          [&] { code.write(high, middle); });
                  });
              });
    return code.read(low);
}

class Sort {
public:
    Sort(Graph& graph, const Group& group, const Tuning& tuning)
        : node_(group.anchor),
          is_grouping_(Grouping::is(*node_)),
          at_(indices_over(group.frame, "i")),
          others_(at_),
          key_type_(unsigned_like(is_grouping_ ? tuning.index : graph.type(node_->inputs[0]).element)) {
        const auto axis = static_cast<std::size_t>(is_grouping_ ? 0 : node_->integer("axis"));
        along_ = {std::exchange(others_[axis], 0)};
        length_ = group.frame[axis];
        rows_ = extent_of(others_);
        if (ends_in_blocks()) return;
        // Rounds go back and forth between two halves, and end in the first.
        keys_ = graph.add_value({key_type_, {2, rows_, length_}});
        positions_ = graph.add_value({tuning.index, {2, rows_, length_}});
    }

    [[nodiscard]] bool has_elements() const { return length_ != 0; }
    [[nodiscard]] bool has_one_block() const { return provably_at_most(length_, sort_block); }
    [[nodiscard]] bool ends_in_blocks() const { return has_one_block() && !is_grouping_; }

    Dispatch sort_blocks(Workbench& bench) const {
        ir::Builder& code = bench.code;
        bench.threads = sort_block;
        const Shape grid{rows_, ceil_div(length_, sort_block)};
        const Coordinates place = bench.workgroup_in(grid);
        const Dim first = place[1] * sort_block;
        const Dim thread = bench.thread();
        bench.cursor.place(others_, place[0]);
        bench.cursor.place(along_, bench.clamp(first + thread, length_));
        const Value key = key_of(bench.elements.evaluate({node_->inputs[0], at_, {}}));
        const Value block = code.shared("keys", key_type_, sort_block);
        bench.store(block, thread, key);
        code.barrier();
        bench.if_below(first + thread, length_, [&](const Dim& position) {
            const Value rank = code.variable("rank", {bench.tuning.index});
            code.write(rank, bench.cursor.value(first));
            bench.cursor.loop("other", sort_block, 0, min(length_ - first, sort_block),
                              [&](const Dim& other) {
                                  const Value theirs = bench.load(block, other);
                                  const Value is_before =
                                      select(bench.is_below(other, thread), theirs <= key, theirs < key);
                                  code.write(rank, code.read(rank) + code.cast(is_before, rank.type.element));
                              });
            const Dim sorted = bench.cursor.bind("rank", length_, code.read(rank));
            if (ends_in_blocks()) {
                write_ranking(bench, sorted, bench.cursor.value(position));
            } else {
                write_item(bench, (place[0] * length_) + sorted, key, bench.cursor.value(position));
            }
        });
        return {product(grid), "sort of blocks"};
    }

    Dispatch merge(Workbench& bench) const {
        const Dim run = Dim::symbol(std::string(merged_run_symbol));
        const Dim half = Dim::symbol(std::string(merged_half_symbol));
        const Dim count = rows_ * length_;
        const Dim workgroups = bench.for_each_thread(count, [&](const Dim& item) {
            Cursor& cursor = bench.cursor;
            const Dim position = cursor.hold("position", length_, floor_mod(item, length_));
            const Dim row = item - position;
            const Dim pair = cursor.hold("pair", length_, position - floor_mod(position, run * 2));
            const Dim is_second = cursor.hold("is_second", 2, floor_div(position - pair, run));
            const Dim neighbour =
                cursor.hold("neighbour", length_ + 1, min(pair + (run * (1 - is_second)), length_));

            const Value keys = bench.elements.buffer_of(keys_);
            const Value key = bench.load(keys, (half * count) + item);
            const Value start = cursor.value((half * count) + row + neighbour);
            const Value yields_ties = bench.is_below(0, is_second);
            const auto is_before = [&](Value other) {
                const Value theirs = bench.code.load(keys, {start + other});
                return select(yields_ties, theirs <= key, theirs < key);
            };
            const Value passed =
                count_before(bench, cursor.value(min(run, length_ - neighbour)), is_before, length_);
            const Dim merged = item - (is_second * run) + cursor.bind("passed", length_, passed);
            const Value former = bench.load(bench.elements.buffer_of(positions_), (half * count) + item);
            write_item(bench, ((1 - half) * count) + merged, key, former);
        });
        return {workgroups, "merge", length_};
    }

    Dispatch finish(Workbench& bench) const {
        if (is_grouping_) return write_grouping(bench);
        const Dim workgroups = bench.for_each_thread(rows_ * length_, [&](const Dim& item) {
            bench.cursor.place(others_, bench.cursor.hold("row", rows_, floor_div(item, length_)));
            write_ranking(bench, bench.cursor.hold("rank", length_, floor_mod(item, length_)),
                          bench.load(bench.elements.buffer_of(positions_), item));
        });
        return {workgroups, "ranking"};
    }

private:
    [[nodiscard]] Value key_of(Value element) const {
        if (is_grouping_) return element.builder->cast(element, key_type_);
        const Value key = as_key(element, key_type_);
        return node_->integer("descending") != 0 ? key ^ key.like(HUGE_VAL) : key;
    }

    void write_item(Workbench& bench, const Dim& offset, Value key, Value position) const {
        bench.store(bench.elements.buffer_of(keys_), offset, key);
        bench.store(bench.elements.buffer_of(positions_), offset, position);
    }

    void write_ranking(Workbench& bench, const Dim& rank, Value position) const {
        bench.cursor.place(along_, rank);
        bench.elements.store({node_->output(), at_, {}}, bench.code.cast(position, DataType::i64));
    }

    Dispatch write_grouping(Workbench& bench) const {
        ir::Builder& code = bench.code;
        const Dim order_start = Grouping::of(*node_).order_start();
        const Dim workgroups = bench.for_each_thread(order_start + length_, [&](const Dim& item) {
            const auto write = [&](Value value) {
                bench.elements.store({node_->output(), {item}, {}}, code.cast(value, DataType::i64));
            };
            const auto is_before = [&](Value edge) {
                const Value key = code.load(bench.elements.buffer_of(keys_), {edge});
                return key < code.cast(bench.cursor.value(item), key_type_);
            };
            code.branch(
                bench.is_below(item, order_start),
                [&] { write(count_before(bench, bench.cursor.value(length_), is_before, length_)); },
                [&] { write(bench.load(bench.elements.buffer_of(positions_), item - order_start)); });
        });
        return {workgroups, "grouping"};
    }

    const Node* node_;
    bool is_grouping_;
    Coordinates at_;
    Coordinates others_;
    Coordinates along_;
    DataType key_type_;
    Dim length_;
    Dim rows_;
    ValueId keys_ = 0;
    ValueId positions_ = 0;
};

}  // namespace

std::vector<Schedule> sort_schedules(Graph& graph, const Group& group, const Tuning& tuning) {
    const Sort sort(graph, group, tuning);
    std::vector<Schedule> schedules;
    if (sort.has_elements()) schedules.emplace_back(std::bind_front(&Sort::sort_blocks, sort));
    if (!sort.has_one_block()) schedules.emplace_back(std::bind_front(&Sort::merge, sort));
    if (!sort.ends_in_blocks()) schedules.emplace_back(std::bind_front(&Sort::finish, sort));
    return schedules;
}

}  // namespace backplane::codegen::gpu
