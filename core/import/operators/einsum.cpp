#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// One per axis: a letter's code, or `first_ellipsis_label` plus the distance from the end of an ellipsis.
using Labels = std::vector<std::size_t>;
constexpr std::size_t first_ellipsis_label = 128;
constexpr std::string_view ellipsis = "...";

struct Term {
    Tensor tensor;
    Labels labels;

    [[nodiscard]] std::size_t axis_of(std::size_t label) const {
        return std::ranges::find(labels, label) - labels.begin();
    }
    [[nodiscard]] Shape dims_of(const Labels& wanted) const {
        Shape dims;
        for (const std::size_t label : wanted) dims.push_back(tensor.dim(axis_of(label)));
        return dims;
    }
    /// `order` has each of the labels once.
    [[nodiscard]] Tensor arranged(const Labels& order) const {
        Axes axes;
        for (const std::size_t label : order) axes.push_back(axis_of(label));
        return transpose(tensor, axes);
    }
};

Labels chained(std::initializer_list<Labels> parts) {
    Labels labels;
    for (const Labels& part : parts) labels.insert(labels.end(), part.begin(), part.end());
    return labels;
}

/// Those of `labels` that are, or are not, among `others`.
Labels filtered(Labels labels, const Labels& others, bool among) {
    std::erase_if(labels, [&](std::size_t label) { return contains(others, label) != among; });
    return labels;
}

Labels parse_labels(std::string_view text, std::size_t ellipsis_rank) {
    const std::size_t dots = text.find(ellipsis);
    Labels labels;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (at == dots) {
            for (std::size_t left = ellipsis_rank; left > 0; --left)
                labels.push_back(first_ellipsis_label + left);
            at += ellipsis.size() - 1;
            continue;
        }
        const char letter = text[at];
        expect((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'), "'", text,
               "' is not a term of an equation");
        labels.push_back(letter);
    }
    return labels;
}

std::vector<Term> parse_terms(std::string_view text, const Tensors& inputs) {
    expect(std::cmp_equal(std::ranges::count(text, ',') + 1, inputs.size()), "'", text,
           "' does not describe ", inputs.size(), " inputs");
    std::vector<Term> terms;
    for (const Tensor input : inputs) {
        const std::string_view term = text.substr(0, text.find(','));
        text.remove_prefix(std::min(term.size() + 1, text.size()));
        const std::size_t letters = parse_labels(term, 0).size();
        terms.push_back({input, parse_labels(term, input.rank() - std::min(letters, input.rank()))});
        expect(terms.back().labels.size() == input.rank(), "'", term, "' does not describe ", input.type());
    }
    return terms;
}

/// Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
Labels result_labels(std::optional<std::string_view> text, const std::vector<Term>& terms) {
    std::map<std::size_t, std::size_t> uses;
    for (const Term& term : terms) {
        for (const std::size_t label : term.labels) ++uses[label];
    }
    std::string implicit(ellipsis);
    std::size_t ellipsis_rank = 0;
    for (const auto& [label, count] : uses) {
        if (label > first_ellipsis_label) ++ellipsis_rank;
        if (label < first_ellipsis_label && count == 1) implicit += static_cast<char>(label);
    }
    Labels labels = parse_labels(text.value_or(implicit), ellipsis_rank);
    for (const std::size_t label : labels) {
        expect(uses.erase(label) == 1, "the result repeats a letter, or has one that no input has");
    }
    return labels;
}

/// Takes the diagonal wherever a label repeats.
Term without_repeats(NodeContext& node, const Term& term) {
    Term result{term.tensor, {}};
    Integers sources;
    for (const std::size_t label : term.labels) {
        node.require_equal(term.tensor.dim(sources.size()), term.dims_of({label}).front(),
                           "a side of a diagonal");
        if (!contains(result.labels, label)) result.labels.push_back(label);
        sources.push_back(static_cast<std::int64_t>(result.axis_of(label)));
    }
    if (result.labels == term.labels) return term;
    result.tensor = gather(term.tensor, sources, {}, term.dims_of(result.labels), Indices::in_range);
    return result;
}

Term summed_down_to(const Term& term, const Labels& needed) {
    Axes axes;
    for (const std::size_t label : filtered(term.labels, needed, false)) axes.push_back(term.axis_of(label));
    return {squeeze(sum(term.tensor, axes), axes), filtered(term.labels, needed, true)};
}

/// Multiplies two terms as one batch of matrices, summing over the labels that are not `needed` later.
Term contracted(Term left, Term right, const Labels& needed) {
    left = summed_down_to(left, chained({needed, right.labels}));
    right = summed_down_to(right, chained({needed, left.labels}));
    const Labels shared = filtered(left.labels, right.labels, true);
    const Labels batch = filtered(shared, needed, true);
    const Labels inner = filtered(shared, needed, false);
    const Labels rows = filtered(left.labels, shared, false);
    const Labels columns = filtered(right.labels, shared, false);
    const Shape batch_dims = common_shape(left.dims_of(batch), right.dims_of(batch));
    const Shape inner_dims = common_shape(left.dims_of(inner), right.dims_of(inner));
    const auto matrices = [&](Tensor x, const Shape& first, const Shape& second) {
        return reshape(broadcast(x, joined({batch_dims, first, second})),
                       joined({batch_dims, {product(first), product(second)}}));
    };
    const Tensor result = apply(
        Op::dot,
        {matrices(left.arranged(chained({batch, rows, inner})), left.dims_of(rows), inner_dims),
         matrices(right.arranged(chained({batch, inner, columns})), inner_dims, right.dims_of(columns))});
    return {reshape(result, joined({batch_dims, left.dims_of(rows), right.dims_of(columns)})),
            chained({batch, rows, columns})};
}

Tensors einsum(NodeContext& node) {
    auto text = node.get<std::string>("equation");
    std::erase(text, ' ');
    const std::string_view equation = text;
    const std::size_t arrow = equation.find("->");
    const std::vector<Term> terms = parse_terms(equation.substr(0, arrow), node.inputs());
    const Labels wanted = result_labels(
        arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), terms);

    std::map<std::size_t, std::size_t> last_term;  // By label.
    for (std::size_t index = 0; index < terms.size(); ++index) {
        for (const std::size_t label : terms[index].labels) last_term[label] = index;
    }
    Term result = without_repeats(node, terms.front());
    for (std::size_t next = 1; next < terms.size(); ++next) {
        Labels needed = wanted;
        for (const auto& [label, last] : last_term) {
            if (last > next) needed.push_back(label);
        }
        result = contracted(result, without_repeats(node, terms[next]), needed);
    }
    return {summed_down_to(result, wanted).arranged(wanted)};
}

}  // namespace

Family einsum_operators() {
    return {{"Einsum", einsum}};
}

}  // namespace backplane::core::lowering
