#include "codegen/segment_lowering.hpp"

#include "codegen/edge_order.hpp"
#include "codegen/scatter_form.hpp"
#include "codegen/view_sinking.hpp"

namespace backplane::codegen {
namespace {

/// Beyond its first one or two, a segment's runs of this many edges are reduced on their own. That bounds
/// any one thread's work, and the order of additions stays the same for any number of threads.
constexpr std::int64_t run_length = 1024;
/// Sorting visits every segment, which a few updates to a large table do not pay for.
constexpr std::int64_t most_segments_per_edge = 16;

Shape along(const Shape& shape, const Integers& axes) {
    return permute(shape, AxisOrder(axes.begin(), axes.end()));
}

Integers followed_by(Integers first, const Integers& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

struct Ranges {
    ValueId begins;
    ValueId ends;
};

/// What the scatters with the same keys share.
struct Sorting {
    EdgeOrder edges;
    Ranges whole;  ///< Edges, by segment.
    Ranges head;   ///< Those of them that are in no run.
    struct Runs {
        Ranges edges;       ///< By run. Most runs are empty.
        Ranges of_segment;  ///< Runs, by segment.
    };
    std::optional<Runs> runs = {};
};

/// A value that a scatter has needed with sorted edges.
struct Twin {
    std::size_t scatter;  ///< Its position among the nodes.
    std::size_t axis;
};

class Lowering {
public:
    using Forms = std::map<std::size_t, ScatterForm>;

    Lowering(Graph& graph, const Forms& forms)
        : nodes_(std::exchange(graph.nodes, {})),
          inputs_(graph.inputs.begin(), graph.inputs.end()),
          build_(graph),
          forms_(forms) {}

    /// Takes the twins that an earlier run over the same graph gave.
    std::map<ValueId, Twin> run(const std::map<ValueId, Twin>& twins) && {
        Graph& graph = build_.graph();
        std::map<ValueId, Twin> found;
        for (std::size_t position = 0; position < nodes_.size(); ++position) {
            Node node = nodes_[position];
            build_.set_origins(node.origins);
            if (!forms_.contains(position)) {
                if (node.op == Op::reduce && twins.contains(node.inputs[0]))
                    reuse_twin(node, twins.at(node.inputs[0]));
                graph.nodes.push_back(std::move(node));
                continue;
            }
            build_.apply(Op::reshape, {lower(position)}, {{"shape", build_.shape(node.output())}});
            graph.nodes.back().outputs = node.outputs;
            for (const auto& [value, axis] : sorting_for(position).edges.take_newly_sorted())
                found.emplace(value, Twin{position, axis});
        }
        return found;
    }

private:
    /// A reduction over the edges takes them in any order, so they need not be computed twice.
    void reuse_twin(Node& reduction, const Twin& twin) {
        const auto is_ready = [&](ValueId index) {
            return !build_.producer(index).outputs.empty() || inputs_.contains(index);
        };
        if (std::ranges::count(reduction.integers("axes"), static_cast<std::int64_t>(twin.axis)) == 0 ||
            !std::ranges::all_of(std::span(nodes_[twin.scatter].inputs).subspan(2), is_ready))
            return;
        reduction.inputs[0] = sorting_for(twin.scatter).edges.sorted(reduction.inputs[0], twin.axis);
    }

    /// As [the first axes merged, the others...].
    ValueId as_rows(ValueId x, const Integers& first, const Integers& others) {
        Shape shape = along(build_.shape(x), others);
        shape.insert(shape.begin(), product(along(build_.shape(x), first)));
        return build_.reshape(build_.transpose(x, followed_by(first, others)), shape);
    }

    ValueId lower(std::size_t position) {
        const Node& scatter = nodes_[position];
        const ScatterForm& form = forms_.at(position);
        Sorting& sorting = sorting_for(position);
        const Combiner combiner = combiner_of(scatter.attributes);
        const ValueId data = as_rows(scatter.inputs[0], form.key_axes, form.data_feature_axes);
        const ValueId updates = as_rows(scatter.inputs[1], form.edge_axes, form.feature_axes);
        const ValueId rows =
            form.has_equal_updates && combiner != Combiner::mul && build_.element(data) != DataType::boolean
                ? reduce_equal(data, updates, sorting, combiner)
                : reduce(data, sorting.edges.sorted(updates, 0), sorting, combiner);

        const Integers order = followed_by(form.key_axes, form.data_feature_axes);
        Integers back(order.size());
        for (std::int64_t axis = 0; const std::int64_t from : order) back[from] = axis++;
        return build_.transpose(build_.reshape(rows, along(build_.shape(scatter.output()), order)), back);
    }

    ValueId reduce_ranges(ValueId initial, ValueId terms, const Ranges& ranges, Combiner combiner) {
        return build_.add_own(
            SegmentReduction{initial, terms, ranges.begins, ranges.ends, combiner}.to_node(),
            build_.type(initial));
    }

    /// One row for each of the ranges.
    ValueId reduce_from_identity(ValueId terms, const Ranges& ranges, Combiner combiner) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        const std::map<Combiner, double> identities{
            {Combiner::add, -0.0}, {Combiner::mul, 1}, {Combiner::min, infinity}, {Combiner::max, -infinity}};
        Shape shape = build_.shape(terms);
        shape[0] = build_.shape(ranges.begins)[0];
        const ValueId identity = build_.scalar(build_.element(terms), identities.at(combiner));
        return reduce_ranges(build_.broadcast(identity, shape), terms, ranges, combiner);
    }

    ValueId reduce(ValueId data, ValueId terms, const Sorting& sorting, Combiner combiner) {
        if (combiner == Combiner::replace) {
            const auto& [begins, ends] = sorting.whole;
            const ValueId last = build_.pointwise(Op::max, {begins, build_.with_number(Op::sub, ends, 1)});
            return reduce_ranges(data, terms, {last, ends}, combiner);
        }
        // A run's own product could overflow where the whole does not.
        const bool keeps_order = combiner == Combiner::mul && is_floating(build_.element(data));
        if (!sorting.runs || keeps_order) return reduce_ranges(data, terms, sorting.whole, combiner);
        const ValueId of_runs = reduce_from_identity(terms, sorting.runs->edges, combiner);
        const ValueId of_head = reduce_ranges(data, terms, sorting.head, combiner);
        return reduce_ranges(of_head, of_runs, sorting.runs->of_segment, combiner);
    }

    /// The first edge stands for all.
    ValueId reduce_equal(ValueId data, ValueId terms, const Sorting& sorting, Combiner combiner) {
        const auto& [begins, ends] = sorting.whole;
        const Ranges first{begins, build_.pointwise(Op::min, {build_.with_number(Op::add, begins, 1), ends})};
        if (combiner != Combiner::add) return reduce_ranges(data, terms, first, combiner);
        Shape per_row(build_.rank(data), 1);
        per_row[0] = build_.shape(data)[0];
        const ValueId counts =
            build_.reshape(build_.cast(build_.sub(ends, begins), build_.element(data)), per_row);
        return build_.add(data, build_.mul(reduce_from_identity(terms, first, combiner), counts));
    }

    /// Each edge's row of the data.
    ValueId keys_of(const Node& scatter, const ScatterForm& form) {
        const Shape data = build_.shape(scatter.inputs[0]);
        Shape edges = build_.shape(scatter.inputs[1]);
        for (const std::int64_t axis : form.feature_axes) edges[axis] = 1;
        auto next_index = scatter.inputs.begin() + 2;
        const auto coordinate = [&](std::int64_t axis) {
            if (const std::int64_t source = scatter.integers("sources")[axis]; source >= 0)
                return build_.iota(edges, source);
            Shape kept = build_.shape(*next_index);
            for (const std::int64_t feature : form.feature_axes) kept[feature] = 1;
            const ValueId firsts =
                build_.slice(*next_index++, Shape(kept.size(), 0), Integers(kept.size(), 1), kept);
            return checked_indices(build_, build_.broadcast(sink_views(build_, firsts), edges), data[axis]);
        };
        std::optional<ValueId> keys;
        for (const std::int64_t axis : form.key_axes) {
            const ValueId next = coordinate(axis);
            keys = keys ? build_.add(build_.mul(*keys, build_.dim(data[axis])), next) : next;
        }
        return build_.reshape(keys ? *keys : build_.broadcast(build_.dim(0), edges), {product(edges)});
    }

    Sorting& sorting_for(std::size_t position) {
        const ScatterForm& form = forms_.at(position);
        if (const auto known = sortings_.find(form.keys); known != sortings_.end()) return known->second;
        const Node& scatter = nodes_[position];
        const std::vector<Origin> outer_origins = build_.origins();
        build_.set_origins(scatter.origins);
        const ValueId keys = keys_of(scatter, form);
        const Dim edges = build_.shape(keys)[0];
        const Grouping grouping{product(along(build_.shape(scatter.output()), form.key_axes))};
        const ValueId sorted =
            build_.add_own(grouping.to_node(keys), {DataType::i64, {grouping.order_start() + edges}});
        const auto part = [&](const Dim& start, const Dim& count, std::int64_t step = 1) {
            return build_.slice(sorted, {start}, {step}, {count});
        };
        const Ranges whole{part(0, grouping.segments), part(1, grouping.segments)};
        Sorting sorting{EdgeOrder(build_, part(grouping.order_start(), edges)), whole, whole};
        if (!provably_at_most(edges, 2 * run_length)) {
            const ValueId first_edges = part(grouping.order_start(), ceil_div(edges, run_length), run_length);
            divide_into_runs(sorting, take(build_, keys, 0, first_edges, Trust::in_range));
        }
        build_.set_origins(outer_origins);
        return sortings_.emplace(form.keys, std::move(sorting)).first->second;
    }

    /// Run r starts at edge r * run_length, in the segment `owners[r]`, and is empty unless that began a
    /// whole run earlier.
    void divide_into_runs(Sorting& sorting, ValueId owners) {
        const auto plus = [&](ValueId x, std::int64_t number) {
            return build_.with_number(Op::add, x, number);
        };
        const auto least = [&](ValueId x, ValueId y) { return build_.pointwise(Op::min, {x, y}); };
        const auto edge_of = [&](ValueId run) { return build_.with_number(Op::mul, run, run_length); };
        const auto run_after = [&](ValueId edge) {
            return build_.with_number(Op::div, plus(edge, run_length - 1), run_length);
        };
        const auto& [begins, ends] = sorting.whole;

        const ValueId first_run = plus(run_after(begins), 1);
        sorting.head = {begins, least(ends, edge_of(first_run))};
        const ValueId start = edge_of(build_.iota(build_.shape(owners), 0));
        const ValueId owners_begin = take(build_, begins, 0, owners, Trust::in_range);
        const ValueId is_late = build_.compare(Comparison::less_equal, plus(owners_begin, run_length), start);
        const ValueId end = least(plus(start, run_length), take(build_, ends, 0, owners, Trust::in_range));
        sorting.runs = {{start, build_.select(is_late, end, start)}, {first_run, run_after(ends)}};
    }

    std::vector<Node> nodes_;
    std::set<ValueId> inputs_;
    TracingBuilder build_;
    const Forms& forms_;
    std::map<std::string, Sorting> sortings_;
};

void lower(Graph& graph, const Lowering::Forms& forms) {
    if (forms.empty()) return;
    Graph trial = graph;
    const std::map<ValueId, Twin> twins = Lowering(trial, forms).run({});
    Lowering(graph, forms).run(twins);
}

}  // namespace

void lower_scatters_to_segments(Graph& graph, std::int64_t least_features) {
    if (std::ranges::count(graph.nodes, Op::scatter, &Node::op) == 0) return;
    Lowering::Forms forms;
    std::set<std::string> worth_sorting;
    const AccessMap map(graph);
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        const Node& node = graph.nodes[position];
        if (node.op != Op::scatter || graph.type(node.inputs[1]).element_count() == 0) continue;
        const ScatterForm form = form_of_scatter(map, node);
        if (combiner_of(node.attributes) == Combiner::replace || !form.has_whole_rows) continue;
        const Shape& updates = graph.shape(node.inputs[1]);
        const bool is_sparse = provably_less(product(along(updates, form.edge_axes)) * most_segments_per_edge,
                                             product(along(graph.shape(node.output()), form.key_axes)));
        if (!is_sparse && typical_value(product(along(updates, form.feature_axes))) >= least_features)
            worth_sorting.insert(form.keys);
        forms.emplace(position, form);
    }
    std::erase_if(forms, [&](const auto& entry) { return !worth_sorting.contains(entry.second.keys); });
    lower(graph, forms);
}

void lower_all_scatters(Graph& graph) {
    for (Node& node : graph.nodes) {
        if (node.op != Op::scatter || graph.type(node.inputs[1]).element_count() != 0) continue;
        node.op = Op::reshape;
        node.inputs.resize(1);
        node.attributes = {{"shape", graph.shape(node.output())}};
    }
    Lowering::Forms forms;
    const AccessMap map(graph);
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        if (graph.nodes[position].op == Op::scatter)
            forms.emplace(position, form_of_scatter(map, graph.nodes[position]));
    }
    lower(graph, forms);
}

}  // namespace backplane::codegen
