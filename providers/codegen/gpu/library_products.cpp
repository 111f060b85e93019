#include "codegen/gpu/library_products.hpp"

#include "codegen/contraction.hpp"
#include "codegen/footprint.hpp"
#include "codegen/gpu/lowering.hpp"
#include "codegen/gpu/matrix_view.hpp"
#include "codegen/gpu/tiles.hpp"
#include "codegen/halves.hpp"
#include "codegen/weights.hpp"

namespace backplane::codegen::gpu {
namespace {

/// Below these, a product is bound by launches or by memory, where one fused kernel has the advantage.
constexpr std::int64_t least_multiply_adds = 1 << 24;
constexpr std::int64_t least_side = 128;
/// What NVIDIA recommends for its largest GPUs.
constexpr std::int64_t workspace_bytes = 32 << 20;

/// A factor as a library reads it.
struct StoredFactor {
    MatrixView view;
    bool is_transposed;
};

/// Also looks through a cast from `narrow`.
std::optional<StoredFactor> find_stored(const AccessMap& map, const FusionPlan& plan, const Access& element,
                                        const MatrixIndices& indices, DataType narrow) {
    Access source = look_through_views(map, plan, element);
    if (const Node* node = map.producer(source.value); !plan.stored[source.value] && node->op == Op::cast &&
                                                       map.graph().type(node->inputs[0]).element == narrow)
        source = look_through_views(map, plan, map.operands_at(*node, source.at).front());
    if (!plan.stored[source.value]) return std::nullopt;
    std::optional<MatrixView> view = MatrixView::of(map.graph(), source, indices);
    if (view && view->has_dense_rows(indices)) return StoredFactor{*view, false};
    if (!view || !view->has_dense_columns(indices)) return std::nullopt;
    std::swap(view->row_stride, view->column_stride);
    return StoredFactor{*view, true};
}

/// An epilogue that libraries have.
struct Epilogue {
    MatrixView result;
    std::optional<MatrixView> bias = {};
    std::optional<MatrixView> addend = {};
    bool has_relu = false;

    /// Whether there is a place for the term.
    bool add(const MatrixView& term, const MatrixIndices& indices, bool is_the_callers) {
        const bool is_row = term.column_stride == 1 && term.row_stride == 0 && term.batch_stride == 0;
        // cuBLASLt has kernels that read a bias 16 bytes at a time, whatever its address.
        if (is_row && (is_the_callers || floor_mod(term.offset, 4) != 0)) return false;
        std::optional<MatrixView>& place = is_row ? bias : addend;
        if (place || !(is_row || term.has_dense_rows(indices))) return false;
        place = term;
        return true;
    }
};

bool is_the_callers(const AccessMap& map, ValueId value) {
    return map.producer(value) == nullptr || map.is_output(value);
}

bool is_zero(const AccessMap& map, ValueId value) {
    return map.is_constant(value) && map.graph().type(value).element_count() == 1 &&
           scalar_bits(*map.producer(value)) == 0;
}

/// A library's ReLU may turn NaN into 0, so it needs `allows_relu`.
std::optional<Epilogue> match_epilogue(const AccessMap& map, const FusionPlan& plan, const Group& group,
                                       Access at, const MatrixIndices& indices, bool allows_relu) {
    const std::optional<MatrixView> result = MatrixView::of(map.graph(), at, indices);
    if (!result || !result->has_dense_rows(indices)) return std::nullopt;
    Epilogue epilogue{*result};
    for (const Node* node = map.producer(at.value); node != group.anchor; node = map.producer(at.value)) {
        const bool is_view = node->op == Op::reshape || node->op == Op::transpose;
        if (!is_view && node->op != Op::add && node->op != Op::max) return std::nullopt;
        const std::vector<Access> operands = map.operands_at(*node, at.at);
        at = operands.front();
        if (is_view) continue;
        Access term = look_through_views(map, plan, operands.back());
        if (!plan.stored[term.value]) {
            at = operands.back();
            term = look_through_views(map, plan, operands.front());
        }
        if (!plan.stored[term.value] || plan.stored[at.value]) return std::nullopt;
        if (node->op == Op::max) {
            if (!allows_relu || !is_zero(map, term.value) || epilogue.bias || epilogue.addend)
                return std::nullopt;
            epilogue.has_relu = true;
        } else if (const auto view = MatrixView::of(map.graph(), term, indices);
                   !view || !epilogue.add(*view, indices, is_the_callers(map, term.value))) {
            return std::nullopt;
        }
    }
    return epilogue;
}

/// Emits `body` for one thread to each element of a value of [batches, rows, columns].
Dim for_each_element(
    Workbench& bench, ValueId value,
    const std::function<void(ir::Value buffer, const Dim& offset, const Coordinates& at)>& body) {
    const Shape shape = bench.graph.shape(value);
    return bench.for_each_thread(product(shape), [&](const Dim& item) {
        body(bench.elements.buffer_of(value), item, delinearize(item, shape));
    });
}

Schedule storing(const Factor& factor, const Coordinates& batch, ValueId copy) {
    return [=](Workbench& bench) {
        const DataType type = bench.graph.type(copy).element;
        const auto store = [&](ir::Value buffer, const Dim& offset, const Coordinates& at) {
            bench.cursor.place(batch, at[0]);
            const ir::Value element = factor.evaluate(bench, at[1], at[2]);
            bench.store(buffer, offset, is_half(type) ? round_to_half(element, type) : element);
        };
        return Dispatch{for_each_element(bench, copy, store), "left factor for the library"};
    };
}

Schedule finishing(ValueId sums, std::size_t batch_axes) {
    return [=](Workbench& bench) {
        const TiledResult result(bench, batch_axes);
        const auto finish = [&](ir::Value buffer, const Dim& offset, const Coordinates& at) {
            bench.cursor.place(result.batch(), at[0]);
            result.write(at[1], at[2], bench.load(buffer, offset));
        };
        return Dispatch{for_each_element(bench, sums, finish), "epilogue after the library"};
    };
}

Step call_for(const StoredFactor& left, const StoredFactor& right, const Epilogue& epilogue, Shape extents) {
    Step call{
        .product = LibraryProduct{.is_left_transposed = left.is_transposed,
                                  .is_right_transposed = right.is_transposed,
                                  .has_bias = epilogue.bias.has_value(),
                                  .has_addend = epilogue.addend.has_value(),
                                  .has_relu = epilogue.has_relu},
        .written = {epilogue.result.value},
        .arguments = std::move(extents),
        .description = concatenate("product in the library", epilogue.bias ? ", bias" : "",
                                   epilogue.addend ? ", addend" : "", epilogue.has_relu ? ", ReLU" : "")};
    for (const auto& view :
         {std::optional(left.view), {right.view}, {epilogue.result}, epilogue.bias, epilogue.addend}) {
        if (!view) continue;
        call.operands.push_back({Operand::Kind::tensor, view->value});
        call.arguments.insert(call.arguments.end(), {view->offset, view->batch_stride, view->row_stride});
    }
    return call;
}

}  // namespace

LibraryProducts::LibraryProducts(Graph& graph, const AccessMap& map, const FusionPlan& plan,
                                 const Tuning& tuning)
    : graph_(graph), map_(map), plan_(plan), tuning_(tuning), is_weight_(find_weights(graph)) {}

std::optional<LibraryOffer> LibraryProducts::offer(const Group& group) {
    if (!tuning_.offers_products || group.kind != Group::Kind::contraction) return std::nullopt;
    const Node& node = *group.anchor;
    const Contraction form = Contraction::of(node);
    // A convolution's windows would have to be stored.
    if (form.depth_axes != 1 || graph_.type(node.output()).element != DataType::f32 ||
        is_weight_[node.output()])
        return std::nullopt;

    const Footprint footprint = footprint_of(map_, plan_, group);
    const auto rows_start = footprint.position.begin() + static_cast<std::ptrdiff_t>(form.batch_axes);
    const MatrixIndices of_result{{footprint.position.begin(), rows_start},
                                  {rows_start, footprint.position.end() - 1},
                                  {footprint.position.back()}};
    const Coordinates& batch = of_result.batch;
    const Factor left = Factor::left(graph_, node.inputs[0], batch, 1);
    const Factor right = Factor::right(graph_, node.inputs[1], batch);
    const Shape extents{extent_of(batch), extent_of(left.line), extent_of(right.line), extent_of(left.depth)};
    const Dim is_large = exceeds(product(extents), least_multiply_adds - 1) * exceeds(extents[1], few_rows) *
                         exceeds(min(extents[2], extents[3]), least_side - 1);
    const std::optional<StoredFactor> stored_right =
        find_stored(map_, plan_, right.element, {batch, right.depth, right.line}, tuning_.factors());
    if (is_large == 0 || !stored_right) return std::nullopt;

    LibraryOffer offer{.holds = is_large * Dim::symbol(std::string(library_symbol))};
    const DataType factors = graph_.type(stored_right->view.value).element;
    const MatrixIndices of_left{batch, left.line, left.depth};
    std::optional<StoredFactor> stored_left = find_stored(map_, plan_, left.element, of_left, factors);
    if (!stored_left || graph_.type(stored_left->view.value).element != factors) {
        stored_left = {MatrixView::in_new_value(graph_, factors, of_left), false};
        offer.before = storing(left, batch, stored_left->view.value);
    }
    std::optional<Epilogue> epilogue =
        match_epilogue(map_, plan_, group, footprint.root, of_result, tuning_.is_aggressive);
    if (!epilogue) {
        epilogue = {MatrixView::in_new_value(graph_, DataType::f32, of_result)};
        offer.after = finishing(epilogue->result.value, form.batch_axes);
    }
    if (!workspace_) workspace_ = graph_.add_value({DataType::u8, {workspace_bytes}});

    offer.call = call_for(*stored_left, *stored_right, *epilogue, extents);
    offer.call.product.value().factors = factors;
    offer.call.product.value().precision = tuning_.precision;
    offer.call.operands.push_back({Operand::Kind::tensor, *workspace_});
    offer.call.written.push_back(*workspace_);
    offer.call.workgroups = offer.holds;
    return offer;
}

}  // namespace backplane::codegen::gpu
