#include "conformance/variants.hpp"

// The operations that combine or order the elements along some axes.

namespace backplane::core::conformance {
namespace {

using enum Combiner;

/// Elements whose total says something about each of them.
Fill terms_for(Combiner combiner, DataType type) {
    if (type == DataType::boolean)
        return {combiner == add || combiner == max ? Fill::Kind::rarely_true : Fill::Kind::rarely_false};
    if (combiner == mul) return {Fill::Kind::factors};
    return combiner == add || is_floating(type) ? Fill() : any_value;
}

/// Builds variants of `reduce` or `scan`, which differ in the attribute that names the axes.
struct Combining {
    DataType type;
    const char* key;
    Variants variants;

    void add(const std::string& name, Combiner combiner, Shape shape, AttributeValue axes,
             std::optional<Fill> fill = {}) {
        variants.push_back({concatenate(combiner_names.at(static_cast<std::size_t>(combiner)), ", ", name),
                            {input(std::move(shape), fill.value_or(terms_for(combiner, type)))},
                            {{key, std::move(axes)}, {"combiner", to_attribute(combiner)}}});
    }

    void add_rows(const AttributeValue& last_of_two) {
        for (const Combiner combiner : {Combiner::add, mul, min, max}) {
            add("rows of any matrix", combiner, {n, m}, last_of_two);
            if (is_floating(type)) add("NaN, infinities and zeros", combiner, {n, m}, last_of_two, any_value);
        }
        // In 16 bits, such a sum would stop growing.
        if (is_floating(type)) add("a long row", Combiner::add, {1, 5003}, last_of_two, between(0.5, 1.5));
    }
};

Variant sorting(std::string name, Source operand, int axis, int descending) {
    return {std::move(name), {std::move(operand)}, {{"axis", axis}, {"descending", descending}}};
}

Variant normalizing(std::string name, std::vector<Source> operands, int axis, double epsilon = 1e-5) {
    return {std::move(name), std::move(operands), {{"axis", axis}, {"epsilon", epsilon}}};
}

}  // namespace

Variants reduce_variants(DataType type) {
    Combining reduce{type, "axes", {}};
    reduce.add_rows(Integers{1});
    reduce.add("columns of any matrix", add, {n, m}, Integers{0});
    reduce.add("planes", add, {2, 3, 5, 7}, Integers{2, 3});
    reduce.add("axes that are apart", max, {3, 19, 2}, Integers{0, 2});
    reduce.add("a middle axis", min, {2, 5, 19}, Integers{1});
    reduce.add("every axis", mul, {3, 4}, Integers{0, 1});
    if (type == DataType::f32)
        reduce.add("enough for several threads", add, {70001}, Integers{0}, between(0, 1));
    return std::move(reduce.variants);
}

Variants scan_variants(DataType type) {
    Combining scan{type, "axis", {}};
    scan.add_rows(1);
    scan.add("columns of any matrix", add, {n, m}, 0);
    scan.add("a middle axis", max, {2, 5, 19}, 1);
    return std::move(scan.variants);
}

Variants sort_variants(DataType type) {
    const Fill ties = type == DataType::boolean ? Fill() : whole(-3, 3);
    return {
        sorting("rows of any matrix", input({n, m}, any_value), 1, 0),
        sorting("rows with ties", input({n, m}, ties), 1, 0),
        sorting("columns with ties, descending", input({m, n}, ties), 0, 1),
        sorting("edge values", input({2 * edge_count}, {Fill::Kind::edges}), 0, 0),
        sorting("edge values, descending", input({2, edge_count, 2}, {Fill::Kind::edges}), 1, 1),
    };
}

Variants softmax_variants(DataType /*type*/) {
    return {
        {"rows of any matrix", {input({n, m})}, {{"axis", 1}}},
        {"a middle axis", {input({2, 5, 3, 7})}, {{"axis", 1}}},
        {"elements whose powers overflow", {input({3, 19}, between(996, 1004))}, {{"axis", 1}}},
        {"elements whose powers vanish", {input({3, 19}, between(-1004, -996))}, {{"axis", 1}}},
        {"NaN, infinities and zeros", {input({67, 5}, any_value)}, {{"axis", 1}}},
    };
}

Variants layer_norm_variants(DataType /*type*/) {
    return {
        normalizing("rows of any matrix", {input({n, m}), input({m}), input({m})}, 1),
        normalizing("a constant scale and bias", {input({2, n, 64}), constant({64}), constant({64})}, 2),
        normalizing("two axes, no bias and a large epsilon", {input({3, 5, 7}), constant({5, 7})}, 1, 0.5),
        normalizing("a mean far from zero", {input({3, 19}, between(998, 1002)), constant({19})}, 1),
        normalizing("rows without variance", {input({3, 19}, whole(2, 2)), constant({19})}, 1, 0.01),
    };
}

}  // namespace backplane::core::conformance
