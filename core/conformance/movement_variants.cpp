#include "conformance/variants.hpp"

namespace backplane::core::conformance {
namespace {

Source moved(Shape shape) {
    return input(std::move(shape), any_value);
}

Variant reshaping(std::string name, Shape from, Shape to) {
    return {std::move(name), {moved(std::move(from))}, {{"shape", std::move(to)}}};
}

Variant transposing(std::string name, Shape from, Integers order) {
    return {std::move(name), {moved(std::move(from))}, {{"order", std::move(order)}}};
}

Variant slicing(std::string name, Shape from, Shape starts, Integers steps, Shape to) {
    return {std::move(name),
            {moved(std::move(from))},
            {{"starts", std::move(starts)}, {"steps", std::move(steps)}, {"shape", std::move(to)}}};
}

Variant padding(std::string name, Shape from, Source value, Shape low, Shape high) {
    return {std::move(name),
            {moved(std::move(from)), std::move(value)},
            {{"low", std::move(low)}, {"high", std::move(high)}}};
}

}  // namespace

// A device is never asked about a constant, so these are operations that read one.
Variants constant_variants(DataType type) {
    const Source edges = constant({edge_count}, {Fill::Kind::edges});
    const Op combining = type == DataType::boolean ? Op::bit_xor : Op::add;
    Variants variants{
        {.name = "combined with an input", .operands = {input({3, 5}), constant({3, 5})}, .op = combining},
        {.name = "a scalar", .operands = {input({}), constant({})}, .op = combining},
        {.name = "edge values, reshaped",
         .operands = {edges},
         .attributes = {{"shape", Shape{edge_count, 1}}},
         .op = Op::reshape},
    };
    if (type != DataType::boolean)
        variants.push_back(
            {.name = "a matrix", .operands = {input({2, 3}), constant({3, 4})}, .op = Op::dot});
    return variants;
}

Variants iota_variants(DataType type) {
    if (type != DataType::i64) return {};
    return {
        {"along the last axis", {}, {{"shape", Shape{n, m}}, {"axis", 1}}},
        {"along the first axis", {}, {{"shape", Shape{n, m}}, {"axis", 0}}},
        {"along a middle axis", {}, {{"shape", Shape{2, 5, 3}}, {"axis", 1}}},
        {"beyond 16 bits", {}, {{"shape", Shape{70001}}, {"axis", 0}}},
    };
}

Variants dim_variants(DataType type) {
    if (type != DataType::i64) return {};
    const Shape expressions{(n * m) + 3,         n - m,     floor_div(n - m, 4),
                            floor_mod(n - m, 4), min(n, m), max(n, 2)};
    return {
        {"a symbol", {}, {{"shape", Shape{}}, {"values", Shape{m}}}},
        {"expressions", {}, {{"shape", Shape{2, 3}}, {"values", expressions}}},
        {"beyond 32 bits", {}, {{"shape", Shape{2}}, {"values", Shape{n * (std::int64_t{1} << 40), -1}}}},
    };
}

Variants reshape_variants(DataType /*type*/) {
    return {
        reshaping("any shape", {n, m}, {m, n}),
        reshaping("flattening", {2, 3, 5, 7}, {2, 105}),
        reshaping("from a scalar", {}, {1, 1}),
        {"edge values", {input({edge_count}, {Fill::Kind::edges})}, {{"shape", Shape{1, edge_count}}}},
    };
}

Variants transpose_variants(DataType /*type*/) {
    return {
        transposing("any matrix", {n, m}, {1, 0}),
        transposing("channels last", {2, 19, 3, 5}, {0, 2, 3, 1}),
        transposing("the last axis stays", {2, 3, 5, 17}, {0, 2, 1, 3}),
        transposing("five axes", {2, 1, 3, 4, 5}, {3, 0, 4, 1, 2}),
    };
}

Variants broadcast_variants(DataType /*type*/) {
    return {
        reshaping("a row", {1, m}, {n, m}),
        reshaping("a column", {n, 1}, {n, m}),
        reshaping("one element", {1, 1}, {3, 37}),
        reshaping("alternate axes", {2, 1, 3, 1}, {2, 4, 3, 5}),
        {"a constant for each channel", {constant({1, 5, 1, 1}, any_value)}, {{"shape", Shape{2, 5, 3, 7}}}},
    };
}

Variants slice_variants(DataType /*type*/) {
    return {
        slicing("the inside of any matrix", {n + 2, m + 3}, {1, 2}, {1, 1}, {n, m}),
        slicing("a start that is a symbol", {3, m + n}, {0, n}, {1, 1}, {3, m}),
        slicing("steps", {7, 110}, {1, 2}, {2, 3}, {3, 36}),
        slicing("negative steps", {5, 4, 37}, {4, 1, 36}, {-2, 1, -1}, {3, 2, 37}),
        slicing("the last element", {3, 5}, {2, 4}, {1, 1}, {1, 1}),
    };
}

Variants pad_variants(DataType /*type*/) {
    return {
        padding("any matrix", {n, m}, constant({}), {1, 2}, {0, 3}),
        padding("amounts that are symbols", {2, 3}, input({}), {n, 0}, {0, m}),
        padding("a plane, with zeros", {1, 3, 5, 19}, constant({}, whole(0, 0)), {0, 0, 1, 1}, {0, 0, 1, 1}),
        padding("every axis, with an input", {2, 1, 3}, input({}, any_value), {1, 2, 17}, {2, 0, 1}),
    };
}

Variants concat_variants(DataType /*type*/) {
    return {
        {"along the last axis", {moved({n, m}), moved({n, 3})}, {{"axis", 1}}},
        {"along the first axis", {moved({n, m}), moved({2, m})}, {{"axis", 0}}},
        {"channels, with a constant",
         {moved({2, 3, 2, 5}), constant({2, 1, 2, 5}), moved({2, 4, 2, 5})},
         {{"axis", 1}}},
        {"with an empty part and a repeated one",
         {moved({19}), moved({0}), {Source::Kind::the_first_again}},
         {{"axis", 0}}},
        {"one part", {moved({3, 5})}, {{"axis", 1}}},
    };
}

}  // namespace backplane::core::conformance
