#include "codegen/cpu/panel_source.hpp"

#include "codegen/contraction.hpp"
#include "codegen/cpu/tile_choice.hpp"

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

/// Shallow panels are taken several at a time, as many as stay in the first cache.
constexpr std::int64_t band_bytes = 16 << 10;
/// If more tiles shared the fetching, the last share would come too late.
constexpr std::int64_t most_fetch_shares = 8;
/// With fewer, the rows are in the cache too, and bands make more tasks.
constexpr std::int64_t least_tiles_to_stream = 64;

}  // namespace

PanelSource::PanelSource(const Workbench& bench, const TileSums& sums, std::int64_t tiles)
    : bench_(bench),
      node_(*bench.group.anchor),
      cursor_(bench.cursor),
      lanes_(bench.tuning.machine.f32_lanes()),
      shape_(bench.map.graph().shape(node_.inputs[1])),
      depth_(sums.depth()),
      width_(shape_.back().offset()),
      band_(std::max<std::int64_t>(
          band_bytes / std::max<std::int64_t>(typical_value(depth_ * width_ * 4, 1024), 1), 1)),
      fetch_shares_(std::clamp<std::int64_t>(tiles, 1, most_fetch_shares)) {
    const Dim& count = shape_[Contraction::of(node_).batch_axes];
    if (!count.is_constant() || count == 0) return;
    is_resident_ = sums.has_adjacent_rows() && tiles >= least_tiles_to_stream &&
                   !Contraction::decodes_panels(node_) && !Contraction::of(node_).on_matrix_unit &&
                   provably_at_most(product(shape_) * 4, bench.tuning.machine.private_cache_bytes / 4);
    band_ = is_resident_ ? count.offset() : ceil_div(count, ceil_div(count, band_)).offset();
}

bool PanelSource::is_streamed() const {
    return product(shape_).is_constant() && product(shape_).offset() >= streamed_elements;
}

Value PanelSource::vector_of(const Dim& panel, const Dim& step, std::int64_t column) {
    const std::size_t outer = Contraction::of(node_).batch_axes + 1;
    Coordinates at = delinearize(panel, std::span(shape_).first(outer));
    for (Dim& index : delinearize(step, std::span(shape_).subspan(outer, shape_.size() - outer - 1)))
        at.push_back(std::move(index));
    std::optional<Value> vector;
    cursor_.at_vector(column, lanes_, [&](const Dim& element) {
        at.push_back(element);
        bench_.elements.scoped([&] { vector = bench_.elements.evaluate({node_.inputs[1], at, {}}); });
    });
    return *vector;
}

void PanelSource::prepare(const Dim& first_panel, const Dim& count) {
    if (!Contraction::decodes_panels(node_)) return;
    decoded_ = bench_.elements.local_buffer(bench_.map.graph().type(node_.inputs[1]).element,
                                            depth_ * width_ * band_);
    first_decoded_ = first_panel;
    cursor_.loop("panel", band_, 0, count, [&](const Dim& panel) {
        cursor_.loop("step", depth_, [&](const Dim& step) {
            for (std::int64_t column = 0; column < width_; column += lanes_) {
                const Value vector = vector_of(first_panel + panel, step, column);
                bench_.code.store(*decoded_,
                                  {cursor_.value((((panel * depth_) + step) * width_) + column), lanes_},
                                  vector);
            }
        });
    });
}

TileSums::Panel PanelSource::shared(const Dim& panel, const Dim& tile_in_block) {
    const Value buffer = decoded_ ? *decoded_ : bench_.elements.buffer_of(node_.inputs[1]);
    const Dim start = (decoded_ ? panel - first_decoded_ : panel) * depth_ * width_;
    const auto read = [this, buffer, start](const Dim& step, std::int64_t column) {
        return bench_.code.load(buffer, {cursor_.value(start + (step * width_) + column), lanes_});
    };

    // Of what is stored, the most matters most. The processor is left to fetch the rest.
    const Graph& graph = bench_.map.graph();
    const ValueId stored =
        !decoded_ ? node_.inputs[1]
                  : std::ranges::max(std::span(node_.inputs).subspan(2), {},
                                     [&](ValueId value) { return graph.type(value).byte_size().offset(); });
    const std::int64_t per_step = graph.shape(stored).back().offset();
    const std::int64_t pace = ceil_div(Dim(per_step), fetch_shares_).offset();
    const Dim share = min(tile_in_block, fetch_shares_ - 1);
    const Dim ahead = (((panel + band_) * per_step) + (share * pace)) * depth_;
    return {read, TileSums::Lookahead{bench_.elements.buffer_of(stored),
                                      cursor_.hold("ahead", ahead + 1, ahead), pace}};
}

TileSums::Panel PanelSource::alone(const Dim& panel) {
    return {[this, panel](const Dim& step, std::int64_t column) { return vector_of(panel, step, column); }};
}

}  // namespace backplane::codegen::cpu
