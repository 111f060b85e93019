#include "conformance/variants.hpp"

// Products, and the windows that convolution shares with pooling.

namespace backplane::core::conformance {
namespace {

Source factor(Shape shape) {
    return input(std::move(shape), between(-3, 3));
}

Source weights(Shape shape) {
    return constant(std::move(shape), between(-2, 2));
}

/// The types of matrix units, some of which take nothing smaller than 128 by 128.
bool has_wide_tiles(DataType type) {
    return type == DataType::f32 || type == DataType::f16 || type == DataType::bf16 || type == DataType::i8;
}

Variant convolving(std::string name, std::vector<Source> operands, Attributes window, int groups = 1) {
    window.emplace("groups", groups);
    return {std::move(name), std::move(operands), std::move(window)};
}

Variant pooling(std::string name, Source operand, Integers taps, Attributes window) {
    window.emplace("window", std::move(taps));
    return {std::move(name), {std::move(operand)}, std::move(window)};
}

Attributes uneven_window() {
    return {{"strides", Integers{2, 3}},
            {"dilations", Integers{1, 1}},
            {"low", Shape{0, 1}},
            {"high", Shape{2, 0}}};
}

Attributes dilated_window() {
    return with(sliding(2, 1, 1), {{"dilations", Integers{2, 3}}});
}

Variants pool_variants(DataType type) {
    Variants variants{
        // With negative elements, padding that took part as zeros would show.
        pooling("3x3 on any plane", input({n, 2, m + 1, 5}, between(-9, 1)), {3, 3}, sliding(2, 2, 1)),
        pooling("2x2 without padding", input({1, 32, 8, 8}), {2, 2}, sliding(2, 2, 0)),
        pooling("uneven strides and padding", input({2, 3, 8, 9}), {3, 2}, uneven_window()),
        pooling("dilations", input({1, 2, 7, 9}), {2, 3}, dilated_window()),
        pooling("one axis", input({2, 3, 37}), {4}, sliding(1, 1, 2)),
        pooling("three axes", input({1, 2, 4, 5, 3}), {2, 3, 2}, sliding(3, 1, 0)),
    };
    if (is_floating(type)) {
        variants.push_back(pooling("a large plane", input({1, 2, 133, 261}), {3, 3}, sliding(2, 2, 1)));
        variants.push_back(pooling("the whole plane", input({2, 19, 7, 7}), {7, 7}, sliding(2, 1, 0)));
        variants.push_back(
            pooling("NaN, infinities and zeros", input({1, 32, 8, 8}, any_value), {2, 2}, sliding(2, 2, 0)));
    }
    return variants;
}

}  // namespace

Variants dot_variants(DataType type) {
    Variants variants{
        {"any number of rows by a constant", {factor({n, 37}), weights({37, 19})}},
        {"any matrices", {factor({n, m}), factor({m, n + 1})}},
        {"whole tiles", {factor({64, 64}), weights({64, 64})}},
        {"batches", {factor({2, 3, 5, 7}), factor({2, 3, 7, 19})}},
        {"batches by one constant", {factor({2, 7, 9}), weights({9, 35})}},
        {"a constant by a column", {weights({7, 19}), factor({19, 1})}},
        {"no terms", {factor({3, 0}), factor({0, 5})}},
    };
    if (is_floating(type)) {
        const Fill positive = between(0.5, 1.5);
        // In 16 bits, such a sum would stop growing.
        variants.push_back({"long sums", {input({1, 5003}, positive), constant({5003, 3}, positive)}});
        variants.push_back({"NaN, infinities and zeros", {input({37, 5}, any_value), weights({5, 19})}});
    }
    if (has_wide_tiles(type)) variants.push_back({"wide tiles", {factor({128, 128}), weights({128, 128})}});
    if (type == DataType::f32)
        variants.push_back({"enough for several threads", {factor({131, 150}), weights({150, 101})}});
    return variants;
}

Variants convolution_variants(DataType type) {
    const Attributes same = sliding(2, 1, 1);
    Variants variants{
        convolving("3x3 on any plane", {factor({n, 2, m + 1, 3}), weights({5, 2, 3, 3}), weights({5})}, same),
        convolving("whole tiles", {factor({1, 32, 6, 6}), weights({32, 32, 3, 3}), weights({32})}, same),
        convolving("a filter and a bias that are inputs",
                   {factor({2, 3, 5, 7}), factor({4, 3, 2, 3}), factor({4})}, sliding(2, 1, 0)),
        convolving("uneven strides and padding", {factor({2, 3, 9, 11}), weights({7, 3, 3, 2})},
                   uneven_window()),
        convolving("dilations and groups", {factor({1, 6, 7, 9}), weights({9, 2, 3, 3}), weights({9})},
                   dilated_window(), 3),
        convolving("depthwise", {factor({1, 5, 6, 19}), weights({5, 1, 3, 3}), weights({5})}, same, 5),
        convolving("one axis", {factor({2, 3, 37}), weights({4, 3, 5})}, sliding(1, 2, 2)),
    };
    if (has_wide_tiles(type)) {
        variants.push_back(
            convolving("wide tiles", {factor({1, 128, 2, 2}), weights({128, 128, 3, 3})}, same));
    }
    if (!is_floating(type)) return variants;
    const Fill positive = between(0.5, 1.5);
    variants.insert(
        variants.end(),
        {convolving("1x1 with a stride", {factor({1, 19, 7, 7}), weights({35, 19, 1, 1})}, sliding(2, 2, 0)),
         convolving("7x7 with a stride", {factor({1, 3, 16, 15}), weights({8, 3, 7, 7})}, sliding(2, 2, 3)),
         convolving("depthwise with a multiplier", {factor({1, 3, 5, 5}), weights({6, 1, 3, 3})}, same, 3),
         convolving("three axes", {factor({1, 2, 3, 4, 5}), weights({3, 2, 2, 2, 3})}, sliding(3, 1, 1)),
         convolving("a large plane", {factor({1, 2, 67, 131}), weights({3, 2, 3, 3})}, same),
         convolving("long sums", {input({1, 555, 3, 3}, positive), constant({2, 555, 3, 3}, positive)},
                    sliding(2, 1, 0)),
         convolving("NaN, infinities and zeros", {input({1, 2, 9, 9}, any_value), weights({3, 2, 2, 2})},
                    same)});
    return variants;
}

Variants max_pool_variants(DataType type) {
    Variants variants = pool_variants(type);
    variants.push_back(pooling("windows of padding alone", input({1, 2, 3, 3}), {2, 2}, sliding(2, 1, 2)));
    return variants;
}

Variants average_pool_variants(DataType type) {
    Variants variants;
    const auto add = [&](Variant variant, const char* suffix, const Shape& low, const Shape& high) {
        variant.name += suffix;
        variant.attributes = with(variant.attributes, {{"counted_low", low}, {"counted_high", high}});
        variants.push_back(std::move(variant));
    };
    for (const Variant& variant : pool_variants(type)) {
        const auto& low = get_attribute<Shape>(variant.attributes, "low");
        const auto& high = get_attribute<Shape>(variant.attributes, "high");
        const Shape none(low.size(), 0);
        add(variant, "", none, none);
        if (low == none) continue;
        add(variant, ", counting the padding", low, high);
        if (low != high) add(variant, ", counting some padding", low, Shape{1, 0});
    }
    return variants;
}

}  // namespace backplane::core::conformance
