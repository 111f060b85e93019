

#include <catch2/catch_test_macros.hpp>

#include "passes/passes.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

/// Grows a graph of bounded f32 values in which views, reductions and products meet in every order.
class RandomGraph : public Sketch {
public:
    explicit RandomGraph(unsigned seed) : Sketch(seed) {
        Shape first(1 + below(4));
        std::ranges::generate(first, [&] { return any_extent(); });
        values_.push_back(tensor(first));
        for (std::size_t count = 3 + below(10); count > 0; --count) {
            const ValueId x = below(4) == 0 ? values_[below(values_.size())] : values_.back();
            const ValueId next = (this->*steps[below(steps.size())])(x);
            if (next != x && evaluate(type(next).element_count(), {{"n", 19}}) < 50'000)
                values_.push_back(next);
        }
        give(apply(Op::tanh, {values_.back()}));
        if (const ValueId extra = values_[below(values_.size())]; below(2) == 0) give(add(extra, extra));
    }

private:
    std::size_t below(std::size_t bound) { return random() % bound; }
    std::int64_t integer_below(std::int64_t bound) {
        return static_cast<std::int64_t>(below(static_cast<std::size_t>(bound)));
    }

    Dim any_extent() {
        const std::array<Dim, 10> extents{1, 2, 3, 4, 5, 8, 16, 17, 32, Dim::symbol("n")};
        return extents.at(below(extents.size()));
    }

    ValueId operand(const Shape& extents) {
        const bool fixed = std::ranges::all_of(extents, &Dim::is_constant);
        return fixed && below(2) == 0 ? weight(extents) : tensor(extents);
    }

    ValueId squashed(ValueId x) { return apply(Op::tanh, {mul(x, scalar(DataType::f32, 0.25))}); }

    ValueId with_itself(ValueId x) {
        std::vector<ValueId> alike = values_;
        std::erase_if(alike, [&](ValueId other) { return shape(other) != shape(x); });
        return mul(x, alike[below(alike.size())]);
    }

    ValueId with_broadcast(ValueId x) {
        Shape other = shape(x);
        for (Dim& extent : other) {
            if (below(3) == 0) extent = extent == 1 ? any_extent() : 1;
        }
        return pointwise(below(2) == 0 ? Op::sub : Op::max, {x, operand(other)});
    }

    ValueId transposed(ValueId x) {
        Integers order(rank(x));
        std::iota(order.begin(), order.end(), 0);
        for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[below(i)]);
        return transpose(x, order);
    }

    ValueId reshaped(ValueId x) {
        Shape to = shape(x);
        if (const std::size_t axis = below(to.size()); axis > 0 && below(3) != 0) {
            to[axis - 1] = to[axis - 1] * to[axis];
            to.erase(to.begin() + static_cast<std::ptrdiff_t>(axis));
        }
        const auto split = to.begin() + integer_below(std::ssize(to));
        if (const std::int64_t factor = 2 + integer_below(3);
            to.size() < 5 && floor_mod(*split, factor) == 0) {
            *split = floor_div(*split, factor);
            to.insert(split + integer_below(2), factor);
        }
        return reshape(x, to);
    }

    ValueId sliced(ValueId x) {
        Shape to = shape(x);
        Shape starts(to.size(), 0);
        Integers strides(to.size(), 1);
        const std::size_t axis = below(to.size());
        const Dim skipped = floor_div(to[axis], 2 + integer_below(3));
        const std::int64_t stride = 1 + integer_below(2);
        const bool backwards = below(3) == 0;
        starts[axis] = backwards ? to[axis] - skipped - 1 : skipped;
        strides[axis] = backwards ? -stride : stride;
        to[axis] = ceil_div(to[axis] - skipped, stride);
        return slice(x, starts, strides, to);
    }

    ValueId padded(ValueId x) {
        Shape low(rank(x));
        Shape high(rank(x));
        for (Shape* side : {&low, &high})
            std::ranges::generate(*side, [&] { return below(2) == 0 ? 0 : integer_below(9); });
        return pad(x, scalar(DataType::f32, 0.5), low, high);
    }

    ValueId joined(ValueId x) {
        const std::size_t axis = below(rank(x));
        Shape other = shape(x);
        other[axis] = any_extent();
        return below(2) == 0 ? concat({operand(other), x}, axis)
                             : concat({x, squashed(operand(other)), x}, axis);
    }

    ValueId reduced(ValueId x) {
        Integers axes;
        for (std::int64_t axis = 0; std::cmp_less(axis, rank(x)); ++axis) {
            if (below(3) == 0) axes.push_back(axis);
        }
        const ValueId result = squashed(reduce(x, axes, below(2) == 0 ? Combiner::add : Combiner::max));
        return below(2) == 0 ? result : sub(x, result);
    }

    ValueId normalized(ValueId x) {
        return apply(Op::softmax, {x}, {{"axis", static_cast<std::int64_t>(below(rank(x)))}});
    }

    ValueId scanned(ValueId x) {
        return apply(
            Op::scan, {x},
            {{"axis", static_cast<std::int64_t>(below(rank(x)))}, {"combiner", to_attribute(Combiner::max)}});
    }

    ValueId multiplied(ValueId x) {
        if (rank(x) < 2) return x;
        Shape right = shape(x);
        right[right.size() - 2] = right.back();
        right.back() = any_extent();
        if (below(2) == 0) right.erase(right.begin(), right.end() - 2);
        return squashed(apply(Op::dot, {x, operand(right)}));
    }

    ValueId convolved(ValueId x) {
        const Shape image = shape(x);
        if (image.size() < 3 || !image[1].is_constant()) return x;
        const std::int64_t groups = below(2) == 0 ? 1 : image[1].offset();
        Shape filter(image.size(), 1 + integer_below(2));
        filter[0] = groups * (groups == 1 ? 1 + integer_below(20) : 1);
        filter[1] = image[1].offset() / groups;
        return squashed(convolve({x, weight(filter)}, 1 + integer_below(2), 1, groups));
    }

    ValueId indexed(ValueId x) {
        Shape to = shape(x);
        const std::size_t axis = below(to.size());
        if (!to[axis].is_constant()) return x;
        Integers picks(1 + below(20));
        std::ranges::generate(picks,
                              [&] { return integer_below(2 * to[axis].offset()) - to[axis].offset(); });
        Shape line(to.size(), 1);
        line[axis] = to[axis] = std::ssize(picks);
        Integers sources(to.size());
        std::iota(sources.begin(), sources.end(), 0);
        sources[axis] = -1;
        if (below(3) != 0)
            return apply(Op::gather, {x, indices(line, picks)},
                         {{"sources", sources}, {"shape", to}, {"in_range", 0}});
        return apply(Op::scatter, {x, operand(to), indices(line, picks)},
                     {{"sources", sources}, {"combiner", to_attribute(Combiner::add)}});
    }

    static constexpr std::array steps{
        &RandomGraph::squashed,   &RandomGraph::with_itself, &RandomGraph::with_broadcast,
        &RandomGraph::transposed, &RandomGraph::transposed,  &RandomGraph::reshaped,
        &RandomGraph::reshaped,   &RandomGraph::sliced,      &RandomGraph::padded,
        &RandomGraph::joined,     &RandomGraph::reduced,     &RandomGraph::normalized,
        &RandomGraph::scanned,    &RandomGraph::multiplied,  &RandomGraph::convolved,
        &RandomGraph::indexed};

    std::vector<ValueId> values_;
};

void check_seeds(unsigned first, unsigned end) {
    for (unsigned seed = first; seed < end; ++seed) {
        INFO("seed " << seed);
        const auto way = std::span(configurations()).subspan(seed % configurations().size(), 1);
        check_against_reference(core::remove_dead_nodes(RandomGraph(seed).graph()),
                                {{{"n", 19}}, {{"n", 1}}, {{"n", 0}}}, way);
    }
}

}  // namespace

TEST_CASE("random graphs agree with the reference") {
    check_seeds(0, 200);
}

TEST_CASE("many more random graphs agree with the reference", "[.long]") {
    check_seeds(200, 3000);
}

}  // namespace backplane::cpu::testing
