#include <cstring>

#include "interpreter/arithmetic.hpp"
#include "interpreter/evaluators.hpp"
#include "interpreter/walk.hpp"

// Elements are moved as bytes, which keeps every bit of a NaN.

namespace backplane::core::evaluators {
namespace {

/// Walks a tensor's own elements in order.
struct InOrder {
    std::int64_t offset = 0;

    std::int64_t next() { return offset++; }
};

/// Walks the elements of operand 0 that `gather` and `scatter` address from each position of `sizes`.
class Addressing {
public:
    Addressing(const Evaluation& call, const Integers& sizes, std::size_t first_index, bool counts_from_end)
        : node_(call.node), direct_(sizes, direct_strides(call, sizes)), counts_from_end_(counts_from_end) {
        const Integers& extents = call.operands[0].sizes;
        const Integers strides = strides_of(extents);
        for (std::size_t axis = 0; axis < extents.size(); ++axis) {
            if (node_.integers("sources")[axis] != -1) continue;
            const Operand& index = call.operands[first_index + indexed_.size()];
            indexed_.push_back(
                {axis, extents[axis], strides[axis], index.data, Walk(sizes, strides_of(index.sizes))});
        }
    }

    std::int64_t next() {
        std::int64_t offset = direct_.next();
        for (IndexedAxis& indexed : indexed_) {
            std::int64_t index = 0;
            std::memcpy(&index, indexed.indices + (indexed.walk.next() * sizeof index), sizeof index);
            const std::int64_t position = index < 0 && counts_from_end_ ? index + indexed.extent : index;
            if (position < 0 || position >= indexed.extent) reject(indexed, index);
            offset += position * indexed.stride;
        }
        return offset;
    }

private:
    struct IndexedAxis {
        std::size_t axis;
        std::int64_t extent;
        std::int64_t stride;
        const std::byte* indices;
        Walk walk;
    };

    static Integers direct_strides(const Evaluation& call, const Integers& sizes) {
        const Integers& sources = call.node.integers("sources");
        const Integers data_strides = strides_of(call.operands[0].sizes);
        Integers strides(sizes.size(), 0);
        for (std::size_t axis = 0; axis < sources.size(); ++axis) {
            if (sources[axis] != -1) strides[sources[axis]] += data_strides[axis];
        }
        return strides;
    }

    [[noreturn]] void reject(const IndexedAxis& indexed, std::int64_t index) const {
        const std::string where = node_.origins.empty() ? "" : concatenate(node_.origins.front(), ": ");
        fail(ErrorCode::invalid_argument, where, "index ", index, " is out of range for axis ", indexed.axis,
             ", whose size is ", indexed.extent);
    }

    const Node& node_;
    Walk direct_;
    std::vector<IndexedAxis> indexed_;
    bool counts_from_end_;
};

/// Copies `count` elements of `from` into the result, at the offsets that the two walks give.
template <typename Reads, typename Writes>
void move(const Evaluation& call, const Operand& from, std::int64_t count, Reads reads, Writes writes) {
    const std::size_t size = size_of(from.element);
    std::byte* const to = call.result().data;
    for (std::int64_t i = 0; i < count; ++i) {
        call.poll(i);
        std::memcpy(to + (writes.next() * size), from.data + (reads.next() * size), size);
    }
}

void read_strided(const Evaluation& call, const Operand& from, const Integers& strides,
                  std::int64_t start = 0) {
    move(call, from, call.result().count(), Walk(call.result().sizes, strides, start), InOrder());
}

/// Copies `part` into the box of the result that begins at `corner`.
void write_box(const Evaluation& call, const Operand& part, const Integers& corner) {
    const Integers strides = strides_of(call.result().sizes);
    std::int64_t start = 0;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) start += corner[axis] * strides[axis];
    move(call, part, part.count(), InOrder(), Walk(part.sizes, strides, start));
}

void copy_bytes(const std::byte* from, const Result& to) {
    std::copy_n(from, to.count() * size_of(to.element), to.data);
}

}  // namespace

void constant(const Evaluation& call) {
    copy_bytes(call.node.weight->bytes().data(), call.result());
}

void iota(const Evaluation& call) {
    const Result& result = call.result();
    Integers strides(result.sizes.size(), 0);
    strides[call.node.integer("axis")] = 1;
    Walk positions(result.sizes, strides);
    const std::int64_t count = result.count();
    for (std::int64_t i = 0; i < count; ++i) {
        call.poll(i);
        const std::int64_t position = positions.next();
        std::memcpy(result.data + (i * sizeof position), &position, sizeof position);
    }
}

void dim(const Evaluation& call) {
    store<std::int64_t>(call.dims("values"), call.result());
}

void copy(const Evaluation& call) {
    copy_bytes(call.operands[0].data, call.result());
}

void transpose(const Evaluation& call) {
    const Integers own = strides_of(call.operands[0].sizes);
    Integers strides;
    for (const std::int64_t axis : call.node.integers("order")) strides.push_back(own[axis]);
    read_strided(call, call.operands[0], strides);
}

void broadcast(const Evaluation& call) {
    read_strided(call, call.operands[0], strides_of(call.operands[0].sizes));
}

void slice(const Evaluation& call) {
    const Integers starts = call.dims("starts");
    Integers strides = strides_of(call.operands[0].sizes);
    std::int64_t start = 0;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
        start += starts[axis] * strides[axis];
        // A step that is never taken may be large enough to overflow.
        if (call.result().sizes[axis] > 1) strides[axis] *= call.node.integers("steps")[axis];
    }
    read_strided(call, call.operands[0], strides, start);
}

void pad(const Evaluation& call) {
    read_strided(call, call.operands[1], Integers(call.result().sizes.size(), 0));
    write_box(call, call.operands[0], call.dims("low"));
}

void concat(const Evaluation& call) {
    const std::int64_t axis = call.node.integer("axis");
    Integers corner(call.result().sizes.size(), 0);
    for (const Operand& part : call.operands) {
        write_box(call, part, corner);
        corner[axis] += part.sizes[axis];
    }
}

void gather(const Evaluation& call) {
    // A broken promise of `in_range` is reported too: other devices would read outside the tensor.
    const bool counts_from_end = call.node.integer("in_range") == 0;
    const Result& result = call.result();
    move(call, call.operands[0], result.count(), Addressing(call, result.sizes, 1, counts_from_end),
         InOrder());
}

void scatter(const Evaluation& call) {
    const Operand& updates = call.operands[1];
    Addressing targets(call, updates.sizes, 2, true);
    const Combiner combiner = combiner_of(call.node.attributes);
    if (combiner == Combiner::replace) {
        copy(call);
        move(call, updates, updates.count(), InOrder(), std::move(targets));
        return;
    }
    with_wide_type(updates.element, [&]<typename Wide>(Wide) {
        const Binary<Wide> combine = function_of<Wide>(combiner);
        std::vector<Wide> totals = load_all<Wide>(call.operands[0]);
        std::int64_t step = 0;
        for (const Wide update : load_all<Wide>(updates)) {
            call.poll(step++);
            Wide& total = totals[targets.next()];
            total = combine(total, update);
        }
        store<Wide>(totals, call.result());
    });
}

}  // namespace backplane::core::evaluators
