#include <backplane/c/onnx_export.h>

#include "export/translation.hpp"

namespace backplane::core::exporting {
namespace {

using enum DataType;

constexpr double infinity = std::numeric_limits<double>::infinity();

Tensors reduce(const Call& call) {
    constexpr std::array<std::string_view, 4> names{"ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"};
    Emitter& emit = call.emit;
    const Integers& axes = call.node.integers("axes");
    if (axes.empty()) return call.inputs();
    const DataType type = call.element(0);
    const Combiner combiner = combiner_for(call);
    const std::string_view op = names.at(static_cast<std::size_t>(combiner));
    const DataType carrier = type == boolean ? u8 : carrier_for(op, type);
    Tensor result = emit.apply(op, {emit.cast(call.input(0), carrier), emit.integers(axes)});

    // Of no elements, the extreme is the carrier's, which the type itself may not hold.
    const auto has_elements = [&](std::int64_t axis) { return provably_less(0, call.shape(0)[axis]); };
    const bool is_extreme = combiner == Combiner::min || combiner == Combiner::max;
    if (is_extreme && is_integer(type) && carrier != type && !std::ranges::all_of(axes, has_elements)) {
        const bool is_least = combiner == Combiner::min;
        const Tensor identity = emit.cast(emit.scalar(type, is_least ? infinity : -infinity), carrier);
        result = emit.apply(is_least ? "Min" : "Max", {result, identity});
    }
    return {emit.cast(result, type)};
}

Tensors scan(const Call& call) {
    Emitter& emit = call.emit;
    const Combiner combiner = combiner_for(call);
    const auto sums = [&](const Tensor& x) {
        return emit.apply("CumSum", {x, emit.sizes({call.node.integer("axis")}, {})});
    };
    const auto any_so_far = [&](const Tensor& x) { return emit.cast(sums(emit.cast(x, i64)), boolean); };
    const Tensor x = call.input(0);
    if (combiner == Combiner::add) return {sums(x)};
    if (x.element != boolean) {
        fail(ErrorCode::unsupported, "ONNX opset ", BP_ONNX_OPSET, " has no scan by ",
             combiner_names.at(static_cast<std::size_t>(combiner)));
    }
    return {combiner == Combiner::max ? any_so_far(x)
                                      : emit.apply("Not", {any_so_far(emit.apply("Not", {x}))})};
}

Tensors sort(const Call& call) {
    Emitter& emit = call.emit;
    const std::int64_t axis = call.node.integer("axis");
    const auto sorted = [&](const Tensor& keys) {
        const DataType carrier = carrier_for("TopK", keys.element);
        const std::int64_t largest = call.node.integer("descending") != 0 ? 1 : 0;
        return emit.node("TopK", {emit.cast(keys, carrier), emit.sizes({call.shape(0)[axis]})},
                         {{"axis", axis}, {"largest", largest}}, {carrier, i64});
    };
    const Tensor x = call.input(0);
    if (!is_floating(x.element)) {
        const Tensors results = sorted(x);
        return {emit.cast(results[0], x.element), results[1]};
    }
    // TopK gives NaN no place. It is stable, so a second sort can move them all to one end.
    const auto in_order = [&](const Tensor& values, const Tensor& order) {
        return emit.apply("GatherElements", {values, order}, {{"axis", axis}});
    };
    const Tensor is_nan = emit.apply("IsNaN", {x});
    const Tensor by_number = sorted(emit.apply("Where", {is_nan, emit.scalar(x.element, 0), x}))[1];
    const Tensor order = in_order(by_number, sorted(in_order(is_nan, by_number))[1]);
    return {in_order(x, order), order};
}

Tensors dot(const Call& call) {
    return {call.emit.apply("MatMul", call.inputs())};
}

Tensors softmax(const Call& call) {
    return {call.emit.apply("Softmax", call.inputs(), {{"axis", call.node.integer("axis")}})};
}

Tensors layer_norm(const Call& call) {
    // LayerNormalization computes the mean and the variance in f32 at most.
    if (call.element(0) == f64) return write_pieces(call);
    return {call.emit.apply("LayerNormalization", call.inputs(),
                            {{"axis", call.node.integer("axis")}, {"epsilon", call.node.real("epsilon")}})};
}

}  // namespace

Combiner combiner_for(const Call& call) {
    const Combiner combiner = combiner_of(call.node.attributes);
    if (call.element(0) != boolean) return combiner;
    if (combiner == Combiner::add) return Combiner::max;
    return combiner == Combiner::mul ? Combiner::min : combiner;
}

Translations reduction_translations() {
    return {{Op::reduce, reduce}, {Op::scan, scan},       {Op::sort, sort},
            {Op::dot, dot},       {Op::softmax, softmax}, {Op::layer_norm, layer_norm}};
}

}  // namespace backplane::core::exporting
