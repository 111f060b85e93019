#include "codegen/cpu/pipelines.hpp"

#include <numeric>

#include "codegen/contraction.hpp"
#include "codegen/loop_order.hpp"
#include "codegen/weights.hpp"

namespace backplane::codegen::cpu {
namespace {

using Kind = Group::Kind;

/// Enough to pay for fetching the panels, and few enough for long rows to fit the cache.
constexpr std::int64_t attention_strip_rows = 48;
/// With fewer, threads would wait for each other's last one.
constexpr std::int64_t least_strips = 8;
constexpr std::int64_t least_tiles_per_strip = 2;
/// Bounds the size of one function.
constexpr std::size_t longest_pipeline = 8;

bool writes_rows_of_last_axis(const Group& group) {
    return group.kind == Kind::loops && group.anchor == nullptr &&
           group.row_axes == Integers{std::ssize(group.frame) - 1};
}

std::int64_t tile_rows_of(const Group& group) {
    return Contraction::of(*group.anchor).tile_rows;
}

class PipelinePlanner {
public:
    PipelinePlanner(const AccessMap& map, const FusionPlan& plan, const Tuning& tuning, Layouts& layouts)
        : map_(map),
          graph_(map.graph()),
          plan_(plan),
          tuning_(tuning),
          layouts_(layouts),
          is_weight_(find_weights(graph_)),
          readers_(graph_.values.size()) {
        for (const Group& group : plan.groups) {
            for (const Node* node : group.nodes) {
                for (const ValueId input : node->inputs) readers_[input].insert(&group);
            }
        }
    }

    std::vector<Pipeline> run() {
        std::vector<Pipeline> pipelines;
        // A pipeline runs where its last group would, when all that the others read is ready too.
        std::map<const Group*, Pipeline> waiting;
        std::set<const Group*> taken;
        for (const Group& group : plan_.groups) {
            if (const auto found = waiting.find(&group); found != waiting.end())
                pipelines.push_back(found->second);
            if (taken.contains(&group)) continue;
            std::optional<Pipeline> pipeline;
            if (tuning_.tiles() && group.kind == Kind::contraction) pipeline = attention_from(group);
            if (tuning_.tiles() && group.kind == Kind::transform) pipeline = convolution_from(group);
            const auto is_taken = [&](const Group* member) { return taken.contains(member); };
            if (!pipeline || std::ranges::any_of(pipeline->groups, is_taken) || !lay_out(*pipeline)) {
                pipelines.push_back({{&group}});
                continue;
            }
            taken.insert(pipeline->groups.begin(), pipeline->groups.end());
            waiting.emplace(pipeline->groups.back(), *pipeline);
        }
        return pipelines;
    }

private:
    /// The one group that needs a group's result, if there is just one and it takes any layout.
    [[nodiscard]] const Group* successor(const Group& group) const {
        const std::set<const Group*>& readers = readers_[group.root];
        const bool is_free = !plan_.row_major[group.root] && graph_.type(group.root).element_count() != 0;
        return readers.size() == 1 && is_free ? *readers.begin() : nullptr;
    }

    [[nodiscard]] bool multiplies_activations(const Group* group) const {
        return group != nullptr && group->kind == Kind::contraction && !is_weight_[group->anchor->inputs[1]];
    }

    /// A product of activations, any work on its rows, and another such product.
    [[nodiscard]] std::optional<Pipeline> attention_from(const Group& first) const {
        if (!multiplies_activations(&first)) return std::nullopt;
        Pipeline pipeline{.groups = {&first}, .divides_batches = true};
        const Group* next = successor(first);
        for (; next != nullptr && writes_rows_of_last_axis(*next); next = successor(*next)) {
            pipeline.groups.push_back(next);
            if (pipeline.groups.size() == longest_pipeline) return std::nullopt;
        }
        if (!multiplies_activations(next)) return std::nullopt;
        pipeline.groups.push_back(next);

        const auto batches_and_rows = [](const Group& group) {
            const std::span<const Dim> outer = std::span(group.frame).first(group.frame.size() - 1);
            const std::size_t batch_axes = Contraction::of(*group.anchor).batch_axes;
            return std::pair{product(outer.first(batch_axes)), product(outer.subspan(batch_axes))};
        };
        if (batches_and_rows(first) != batches_and_rows(*next)) return std::nullopt;
        std::tie(pipeline.batches, pipeline.rows) = batches_and_rows(first);
        const std::int64_t unit = std::lcm(tile_rows_of(first), tile_rows_of(*next));
        pipeline.strip_rows = std::max<std::int64_t>(attention_strip_rows / unit, 1) * unit;
        return pipeline;
    }

    /// The three steps of a Winograd convolution, if the image is large enough to be worth reading the
    /// weights again for each strip.
    [[nodiscard]] std::optional<Pipeline> convolution_from(const Group& first) const {
        const Group* middle = successor(first);
        const Group* last =
            middle != nullptr && middle->kind == Kind::contraction ? successor(*middle) : nullptr;
        if (last == nullptr || last->kind != Kind::transform ||
            Contraction::of(*middle->anchor).batch_axes != 2)
            return std::nullopt;
        const Dim rows = product(std::span(first.frame).subspan(2, first.frame.size() - 3));
        const Dim row_bytes =
            first.frame[0] * first.frame[1] * (first.frame.back() + middle->frame.back()) * 4;
        const std::int64_t tile_rows = tile_rows_of(*middle);
        const std::int64_t cache = tuning_.machine.private_cache_bytes;
        const std::int64_t image_rows =
            typical_value(first.frame[2], 1) * typical_value(first.frame[3] * first.frame[4]);
        const std::int64_t most_tiles = image_rows / (least_strips * tile_rows);
        std::int64_t tiles = cache / std::max<std::int64_t>(typical_value(row_bytes * tile_rows), 1);
        // Weights that stay in the cache cost little to read again, so their strips may be short.
        if (typical_value(graph_.type(middle->anchor->inputs[1]).byte_size()) <= cache)
            tiles = std::min(tiles, most_tiles);
        if (tiles < least_tiles_per_strip || tiles > most_tiles) return std::nullopt;
        return Pipeline{{&first, middle, last}, 1, rows, tiles * tile_rows};
    }

    /// The axes of a group's frame that number the pipeline's rows.
    static AxisOrder row_numbering(const Group& group, const Pipeline& pipeline) {
        AxisOrder axes = row_major(group.frame.size() - 1);
        if (!pipeline.divides_batches) axes.erase(axes.begin(), axes.begin() + 2);
        return axes;
    }

    /// False if some row of a group needs another row of the group before.
    bool lay_out(Pipeline& pipeline) {
        std::vector<std::pair<ValueId, AxisOrder>> chosen;
        const Dim all_rows = pipeline.batches * pipeline.rows;
        for (std::size_t i = 0; i + 1 < pipeline.groups.size(); ++i) {
            const Group& writer = *pipeline.groups[i];
            const Group& reader = *pipeline.groups[i + 1];
            const Footprint written = footprint_of(map_, plan_, writer);
            const Footprint read = footprint_of(map_, plan_, reader);

            AxisOrder loops = row_numbering(writer, pipeline);
            const Coordinates row_indices = permute(written.position, loops);
            for (const std::size_t axis : row_major(writer.frame.size())) {
                if (std::ranges::count(loops, axis) == 0) loops.push_back(axis);
            }
            AxisOrder layout = layout_following(written, loops);
            const auto rest = std::ranges::stable_partition(layout, [&](std::size_t axis) {
                return std::ranges::any_of(
                    row_indices, [&](const Dim& index) { return depends_on(written.root.at[axis], index); });
            });
            const AxisOrder outer(layout.begin(), rest.begin());
            const Shape& shape = graph_.shape(writer.root);
            const auto stays_in_row = [&](const Group& group, const Footprint& footprint,
                                          const Access& access) {
                const AxisOrder axes = row_numbering(group, pipeline);
                return product(permute(group.frame, axes)) == all_rows &&
                       offset_in(access.at, shape, outer) == offset_in(footprint.position, group.frame, axes);
            };
            if (product(permute(shape, outer)) != all_rows || !stays_in_row(writer, written, written.root))
                return false;
            for (const Access& load : read.loads) {
                if (load.value == writer.root && !stays_in_row(reader, read, load)) return false;
            }
            chosen.emplace_back(writer.root, layout);
            pipeline.row_sizes.push_back(product(permute(shape, AxisOrder(rest.begin(), rest.end()))));
        }
        for (auto& [value, layout] : chosen) layouts_[value] = std::move(layout);
        return true;
    }

    const AccessMap& map_;
    const Graph& graph_;
    const FusionPlan& plan_;
    const Tuning& tuning_;
    Layouts& layouts_;
    std::vector<bool> is_weight_;
    std::vector<std::set<const Group*>> readers_;  ///< By value.
};

}  // namespace

std::vector<Pipeline> plan_pipelines(const AccessMap& map, const FusionPlan& plan, const Tuning& tuning,
                                     Layouts& layouts) {
    return PipelinePlanner(map, plan, tuning, layouts).run();
}

}  // namespace backplane::codegen::cpu
