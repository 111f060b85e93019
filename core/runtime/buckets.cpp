#include "runtime/buckets.hpp"

#include <bit>
#include <cmath>

#include "interpreter/tensor.hpp"

namespace backplane::core {
namespace {

constexpr std::uint64_t smallest_bucket = 16;

/// Between host tensors that differ only in that the longer has more positions at `start` along the axis.
void copy_around_gap(const UserTensor& from, const UserTensor& to, std::size_t axis, std::int64_t start) {
    const std::span<const std::int64_t> shape = from.shape;
    const std::int64_t step =
        element_count(shape.subspan(axis + 1)) * static_cast<std::int64_t>(size_of(from.element));
    const std::int64_t from_bytes = from.shape[axis] * step;
    const std::int64_t to_bytes = to.shape[axis] * step;
    const std::int64_t tail = std::min(from_bytes, to_bytes) - (start * step);
    for (std::int64_t line = 0; line < element_count(shape.first(axis)); ++line) {
        const std::byte* source = host_address(from.buffer) + (line * from_bytes);
        std::byte* target = host_address(to.buffer) + (line * to_bytes);
        std::copy_n(source, start * step, target);
        std::copy_n(source + from_bytes - tail, tail, target + to_bytes - tail);
    }
}

/// A copy on the host with `more` positions of `filler` at `start` along the axis, or with fewer.
SharedTensor resized(const UserTensor& tensor, std::size_t axis, std::int64_t start, std::int64_t more,
                     double filler) {
    Integers shape = tensor.shape;
    shape[axis] += more;
    SharedTensor result = filled_on_host(tensor.element, std::move(shape), filler);
    copy_around_gap(tensor.place() == nullptr ? tensor : *copy_on_host(tensor), *result, axis, start);
    return result;
}

std::string masked_symbol(const Declaration& mask, const std::string& dimension) {
    if (mask.shape && !mask.shape->empty()) {
        if (std::ranges::count(*mask.shape, Dim::symbol(dimension)) != 0) return dimension;
        if (const std::string* last = mask.shape->back().as_symbol()) return *last;
    }
    fail(ErrorCode::invalid_argument, "input '", mask.name, "' cannot mask '", dimension,
         "': it has neither that dimension nor a symbolic last one");
}

std::optional<bool> find_side(const Graph& graph, const std::string& dimension) {
    std::set<bool> sides;
    for (const Node& node : graph.nodes) {
        for (std::size_t part = 0; node.op == Op::concat && part < node.inputs.size(); ++part) {
            const Dim& size = graph.shape(node.inputs[part])[static_cast<std::size_t>(node.integer("axis"))];
            std::set<std::string> symbols;
            collect_symbols(size, symbols);
            if (!symbols.contains(dimension)) continue;
            if (size != Dim::symbol(dimension) || (part != 0 && part + 1 != node.inputs.size()))
                return std::nullopt;
            sides.insert(part == 0);
        }
    }
    return sides.size() == 1 ? std::optional(*sides.begin()) : std::nullopt;
}

bool holds(DataType element, double number) {
    const SharedTensor stored = filled_on_host(element, {1}, number);
    return is_floating(element) ||
           load_all<double>({element, stored->shape, host_address(stored->buffer)}).front() == number;
}

}  // namespace

Buckets::Buckets(const Model& model, std::span<const BucketRequest> requests)
    : carried_(model.scope()->carried) {
    if (requests.empty()) return;
    const auto* piece = std::get_if<Piece>(&model.lowered());
    if (piece == nullptr || !piece->is_whole())
        fail(ErrorCode::unsupported, "buckets need a model whose shapes follow from those of its inputs");
    const std::vector<Declaration>& inputs = model.scope()->model->inputs;
    for (const Declaration& input : inputs) inputs_.push_back(input.shape.value_or(Shape()));
    for (const ValueId output : piece->graph.outputs) outputs_.push_back(piece->graph.shape(output));

    std::set<std::string> unused = input_symbols(inputs);
    for (const auto& [dimension, mask, hidden] : requests) {
        expect_input_symbol(inputs, dimension);
        const std::size_t port = find_port(inputs, mask, "input");
        const std::string masked = masked_symbol(inputs[port], dimension);
        if (!holds(inputs[port].element.value(), hidden))
            fail(ErrorCode::invalid_argument, "the mask '", mask, "' holds ", inputs[port].element.value(),
                 ", and so not ", hidden);
        if (unused.erase(dimension) == 0 || (masked != dimension && unused.erase(masked) == 0))
            fail(ErrorCode::invalid_argument, "'", masked, "' is in two buckets");
        buckets_.push_back({dimension, masked, port, hidden, find_side(piece->graph, dimension)});
    }
    for (const Carried& carried : carried_) {
        const Shape& shape = inputs_[carried.input];
        for (std::size_t axis = 0; carried.growing_axis && axis < shape.size(); ++axis) {
            const std::string* symbol = shape[axis].as_symbol();
            if (axis != carried.growing_axis && symbol != nullptr && !unused.contains(*symbol))
                fail(ErrorCode::unsupported, "the state '", inputs[carried.input].name,
                     "' can have a bucket only where it grows, and not for '", *symbol, "'");
        }
    }
}

std::int64_t Buckets::Bucket::padding(const SymbolValues& symbols) const {
    const std::int64_t size = symbols.at(dimension);
    return static_cast<std::int64_t>(
               std::bit_ceil(std::max(static_cast<std::uint64_t>(size), smallest_bucket))) -
           size;
}

void Buckets::Bucket::widen(SymbolValues& symbols) const {
    if (symbols.at(masked) < symbols.at(dimension))
        fail(ErrorCode::invalid_argument, "the mask's '", masked, "' is ", symbols.at(masked),
             ", which does not cover '", dimension, "', which is ", symbols.at(dimension));
    const std::int64_t more = padding(symbols);
    symbols.at(dimension) += more;
    if (masked != dimension) symbols.at(masked) += more;
}

SymbolValues Buckets::widen(SymbolValues symbols) const {
    for (const Bucket& bucket : buckets_) {
        bucket.widen(symbols);
        // The spare room of a state is its padding.
        for (const Carried& carried : carried_) {
            if (carried.growing_axis &&
                inputs_[carried.input][*carried.growing_axis] == Dim::symbol(bucket.dimension))
                symbols[carried.capacity] = symbols.at(bucket.dimension);
        }
    }
    return symbols;
}

std::vector<Buckets::Gap> Buckets::gaps_in(const Shape& shape, const SymbolValues& symbols) const {
    std::vector<Gap> gaps;
    for (const Bucket& bucket : buckets_) {
        SymbolValues wider = symbols;
        bucket.widen(wider);
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const std::int64_t size = evaluate(shape[axis], symbols);
            const Gap gap{axis, bucket.comes_first.value_or(false) ? symbols.at(bucket.dimension) : size,
                          evaluate(shape[axis], wider) - size, &bucket};
            if (gap.length == 0) continue;
            const bool has_a_place =
                shape[axis] == Dim::symbol(bucket.dimension) || bucket.comes_first.has_value();
            if (!has_a_place || gap.length != bucket.padding(symbols) || gap.start > size ||
                std::ranges::count(gaps, axis, &Gap::axis) != 0)
                fail(ErrorCode::unsupported, "the padding of '", bucket.dimension,
                     "' cannot be told from the rest in an axis of ", shape[axis]);
            gaps.push_back(gap);
        }
    }
    return gaps;
}

SharedTensor Buckets::pad_input(std::size_t input, const UserTensor& tensor,
                                const SymbolValues& symbols) const {
    SharedTensor padded;
    for (const Gap& gap : gaps_in(inputs_[input], symbols)) {
        padded = resized(padded ? *padded : tensor, gap.axis, gap.start, gap.length,
                         gap.bucket->mask == input ? gap.bucket->hidden : 0);
    }
    return padded;
}

SharedTensor Buckets::cut_output(std::size_t output, const UserTensor& tensor,
                                 const SymbolValues& symbols) const {
    SharedTensor cut;
    for (const Gap& gap : gaps_in(outputs_[output], symbols))
        cut = resized(cut ? *cut : tensor, gap.axis, gap.start, -gap.length, 0);
    return cut;
}

std::optional<Integers> Buckets::cut_shape(std::size_t output, const SymbolValues& symbols) const {
    if (empty() || gaps_in(outputs_[output], symbols).empty()) return std::nullopt;
    return evaluate(outputs_[output], symbols);
}

}  // namespace backplane::core
