#include "conformance/variants.hpp"

namespace backplane::core::conformance {
namespace {

/// For an axis of at least `size`, counted from either end.
Source indices(Shape shape, int size) {
    return input(std::move(shape), whole(-size, size - 1), DataType::i64);
}

Variant gathering(std::string name, std::vector<Source> operands, Integers sources, Shape shape,
                  int in_range = 0) {
    return {std::move(name),
            std::move(operands),
            {{"sources", std::move(sources)}, {"shape", std::move(shape)}, {"in_range", in_range}}};
}

Variant scattering(const std::string& name, Combiner combiner, std::vector<Source> operands,
                   Integers sources) {
    return {concatenate(combiner_names.at(static_cast<std::size_t>(combiner)), ", ", name),
            std::move(operands),
            {{"sources", std::move(sources)}, {"combiner", to_attribute(combiner)}}};
}

/// Adds two failing copies of `variant`, whose last operand indexes an axis of `size`.
void add_out_of_range(Variants& variants, const Variant& variant, int size) {
    for (const int index : {size, -size - 1}) {
        Variant& failing = variants.emplace_back(variant);
        failing.name += concatenate(" with index ", index, " for an axis of ", size);
        failing.operands.back().fill = {Fill::Kind::one_outside, static_cast<double>(index)};
        failing.must_fail = true;
    }
}

}  // namespace

Variants gather_variants(DataType /*type*/) {
    const auto data = [](Shape shape) { return input(std::move(shape), any_value); };
    Variants variants{
        gathering("rows of any matrix", {data({n + 5, m}), indices({n, 1}, 5)}, {-1, 1}, {n, m}),
        gathering("rows of a constant", {constant({11, 19}, any_value), indices({2, 3, 1}, 11)}, {-1, 2},
                  {2, 3, 19}),
        gathering("elements along the last axis", {data({4, 9}), indices({3, 21}, 9)}, {0, -1}, {3, 21}),
        gathering("two index operands", {data({5, 3, 7}), indices({4, 1, 1}, 5), indices({1, 6, 1}, 7)},
                  {-1, 2, -1}, {4, 6, 3}),
        gathering("constant indices that are in range",
                  {data({3, 8}), constant({1, 19}, whole(0, 7), DataType::i64)}, {0, -1}, {3, 19}, 1),
        gathering("one element", {data({7}), indices({}, 7)}, {-1}, {}),
        gathering("a diagonal", {data({5, 5})}, {0, 0}, {5}),
    };
    add_out_of_range(variants, gathering("rows", {data({5, 3}), indices({4, 1}, 5)}, {-1, 1}, {4, 3}), 5);
    return variants;
}

Variants scatter_variants(DataType type) {
    using enum Combiner;
    const auto rows = [](Combiner combiner, Fill fill, const Dim& width) {
        return scattering("rows that repeat", combiner,
                          {input({5, width}, fill), input({9, width}, fill), indices({9, 1}, 5)}, {-1, 1});
    };
    const Source data = input({4, 6}, any_value);
    Variants variants{
        scattering("rows of any matrix", replace,
                   {input({n + 2, m}, any_value), input({n, m}, any_value), indices({n, 1}, 2)}, {-1, 1}),
        rows(add, {}, m),
        rows(mul, between(-2, 2), 19),
        rows(min, any_value, 19),
        rows(max, any_value, 19),
        scattering("elements along the last axis", replace,
                   {data, input({3, 9}, any_value), indices({3, 9}, 6)}, {0, -1}),
        scattering("two index operands, into a constant", add,
                   {constant({3, 2}), input({9}), indices({9}, 3), indices({9}, 2)}, {-1, -1}),
    };
    if (type == DataType::f32 || type == DataType::i32) {
        // Threads that race would lose an update, or keep the wrong one.
        variants.push_back(scattering("many updates of few elements", type == DataType::f32 ? replace : add,
                                      {input({7}), input({70001}), indices({70001}, 7)}, {-1}));
    }
    add_out_of_range(variants,
                     scattering("rows", replace, {data, input({2, 6}), indices({2, 1}, 4)}, {-1, 1}), 4);
    return variants;
}

}  // namespace backplane::core::conformance
