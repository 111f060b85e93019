#include "import/operators/regions.hpp"

#include "import/lowering/repeat.hpp"
#include "import/lowering/structured.hpp"

// Regions are pooled in tensors that broadcast to [region, channel, bin's row, bin's column].

namespace backplane::core::lowering {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::size_t rows = 0;
constexpr std::size_t columns = 1;

struct Regions {
    Tensor image;  ///< [batch, channel, height, width]
    Tensor batch_index;
    Tensor corners;  ///< [region, 4]: x and y of the first, then of the second, in the image's pixels.
    Integers bins;

    [[nodiscard]] Shape shape() const { return {corners.dim(0), image.dim(1), bins[rows], bins[columns]}; }
    [[nodiscard]] Dim extent(std::size_t axis) const { return image.dim(2 + axis); }
    [[nodiscard]] Tensor corner(std::int64_t which, std::size_t axis) const {
        return placed(slice_axis(corners, 1, (2 * which) + (axis == rows ? 1 : 0), 1), 0, 4);
    }
    [[nodiscard]] Tensor bin_numbers(NodeContext& node, std::size_t axis) const {
        return placed(cast(node.iota(bins[axis]), corners.element()), 2 + axis, 4);
    }
    /// Coordinates are whole numbers. Those outside the image give the nearest pixel.
    [[nodiscard]] Tensor pixels(Tensor y, Tensor x) const {
        const auto index = [&](Tensor coordinate, std::size_t axis) {
            return clamp(cast(coordinate, DataType::i64), 0, scalar_like(batch_index, extent(axis) - 1));
        };
        return widened(gather(image, {by_index, 1, by_index, by_index},
                              {placed(batch_index, 0, 4), index(y, rows), index(x, columns)}, shape(),
                              Indices::unchecked));
    }
};

Regions read_regions(NodeContext& node, Tensor batch_index, Tensor corners, const Integers& bins) {
    const Tensor image = node.input(0);
    expect(image.rank() == 4, "the input is ", image.type(), ", not [batch, channels, height, width]");
    expect(bins.size() == 2 && std::ranges::min(bins) > 0, "the pooled shape ", list_text(bins),
           " must be two positive sizes");
    expect(batch_index.rank() == 1, "the batch indices ", batch_index.type(), " must have one axis");
    node.require_equal(batch_index.dim(0), corners.dim(0), "the number of batch indices");
    expect(product(image.dims(2)) != 0, "the image ", image.type(), " has no pixels");
    return {image, batch_index, widened(corners) * node.real("spatial_scale", 1), bins};
}

Tensor region_table(NodeContext& node, std::int64_t width) {
    const Tensor table = node.input_of_rank(1, 2);
    node.require_equal(table.dim(1), width, "the size of a region's entry");
    return table;
}

/// Visits as many rows and columns of samples as the largest bin has, but no more than `limits`. One sample
/// of every bin is taken at a time, so memory does not grow with the regions.
Tensor fold_samples(const Regions& regions, const Tensors& counts, const Shape& limits, double initial,
                    const std::function<Tensor(Tensor total, Tensor row, Tensor column)>& add_sample) {
    const Tensor start = broadcast(scalar_like(regions.corners, initial), regions.shape());
    if (product(regions.shape()) == 0) return start;
    const auto most = [&](std::size_t axis) {
        const Tensor largest =
            as_scalar(reduce(cast(counts[axis], DataType::i64), {0, 1, 2, 3}, Combiner::max));
        return clamp(largest, 1, scalar_like(largest, limits[axis]));
    };
    const Tensor height = most(rows);
    const Tensor width = most(columns);
    const Step step = [&](Tensor number, const Tensors& state) -> Iteration {
        const DataType type = start.element();
        return {
            {add_sample(state[0], cast(number / width, type), cast(binary(Op::rem, number, width), type))},
            {},
            number + 1 < height * width};
    };
    return repeat(product(limits), {start}, step).state[0];
}

/// Where RoiAlign samples each bin along one axis.
struct SampleLine {
    Tensor start;
    Tensor spacing;
    Tensor count;
    Tensor skipped;  ///< Samples so far before the image that they need no visit.
    Dim limit;       ///< Of the samples to visit. Any after them lie beyond the image.
};

SampleLine sample_line(NodeContext& node, const Regions& regions, std::size_t axis) {
    const bool shifted =
        node.opset() >= 16 &&
        node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const Tensor first = regions.corner(0, axis) - (shifted ? 0.5 : 0);
    const Tensor length = (regions.corner(1, axis) - (shifted ? 0.5 : 0)) - first;
    const Tensor bin = (shifted ? length : maximum(length, 1)) / static_cast<double>(regions.bins[axis]);
    const Tensor start = first + (regions.bin_numbers(node, axis) * bin);
    const std::int64_t ratio = node.integer("sampling_ratio", 0);
    expect(ratio >= 0, "attribute 'sampling_ratio' is negative");
    if (ratio > largest_count) refuse("attribute 'sampling_ratio' above ", largest_count);
    const Tensor count =
        ratio > 0 ? broadcast(scalar_like(bin, Dim(ratio)), bin.shape()) : maximum(ceil(bin), 0);
    const Tensor spacing = bin / count;
    if (ratio > 0) return {start, spacing, count, scalar_like(bin, 0.0), ratio};
    // Several samples are more than half a pixel apart, so however large a bin is, few of them meet the
    // image.
    const Tensor skipped = clamp(floor((-1 - start) / spacing) - 1, 0, count - 1);
    return {start, spacing, count, skipped, (regions.extent(axis) * 2) + 8};
}

/// The two pixels around a sample along one axis.
struct Neighbours {
    Tensor exists;
    Tensor inside;
    std::array<Tensor, 2> pixels;
    std::array<Tensor, 2> weights;
};

Neighbours neighbours_of(const SampleLine& line, Tensor step, const Dim& extent) {
    const Tensor number = line.skipped + step;
    const Tensor position = line.start + ((number + 0.5) * line.spacing);
    const Tensor size = scalar_like(position, extent);
    const Tensor nearest = clamp(position, 0, size - 1);
    const Tensor before = floor(nearest);
    return {(number < line.count) & (line.count > 0),
            (position >= -1) & (position <= size),
            {before, before + 1},
            {1 - (nearest - before), nearest - before}};
}

/// The whole pixels of each of MaxRoiPool's bins along one axis.
struct PixelRange {
    Tensor first;
    Tensor count;

    /// A bin that has no pixel left repeats its last.
    [[nodiscard]] Tensor at(Tensor step) const { return first + minimum(step, count - 1); }
};

PixelRange pixel_range(NodeContext& node, const Regions& regions, std::size_t axis) {
    const auto nearest = [](Tensor x) { return select(x < 0, ceil(x - 0.5), floor(x + 0.5)); };
    const Tensor start = nearest(regions.corner(0, axis));
    const Tensor length = maximum(nearest(regions.corner(1, axis)) - start + 1, 1);
    const Tensor bin = length / static_cast<double>(regions.bins[axis]);
    const Tensor number = regions.bin_numbers(node, axis);
    const Tensor size = scalar_like(bin, regions.extent(axis));
    const Tensor first = clamp(floor(number * bin) + start, 0, size);
    return {first, clamp(ceil((number + 1) * bin) + start, 0, size) - first};
}

}  // namespace

Tensors region_align(NodeContext& node) {
    const Regions regions = read_regions(node, node.indices(2), region_table(node, 4),
                                         {node.integer("output_height", 1), node.integer("output_width", 1)});
    // As in ONNX's reference, "max" takes the greatest of the weighted pixels, and does not interpolate.
    const bool averages = node.choice("mode", {"avg", "max"}) == "avg";
    const Op combine = averages ? Op::add : Op::max;
    const SampleLine down = sample_line(node, regions, rows);
    const SampleLine across = sample_line(node, regions, columns);
    const auto add_sample = [&](Tensor total, Tensor row, Tensor column) {
        const Neighbours y = neighbours_of(down, row, regions.extent(rows));
        const Neighbours x = neighbours_of(across, column, regions.extent(columns));
        const auto term = [&](std::size_t i, std::size_t j) {
            return y.weights.at(i) * x.weights.at(j) * regions.pixels(y.pixels.at(i), x.pixels.at(j));
        };
        const Tensor sample =
            binary(combine, binary(combine, term(0, 0), term(0, 1)), binary(combine, term(1, 0), term(1, 1)));
        return select(y.exists & x.exists, binary(combine, total, select(y.inside & x.inside, sample, 0)),
                      total);
    };
    const Tensor total = fold_samples(regions, {down.count, across.count}, {down.limit, across.limit},
                                      averages ? 0 : -infinity, add_sample);
    const Tensor samples = down.count * across.count;
    return {cast(select(samples > 0, averages ? total / samples : total, 0), regions.image.element())};
}

Tensors region_max_pool(NodeContext& node) {
    const Tensor table = region_table(node, 5);
    const Regions regions = read_regions(node, cast(flattened(slice_axis(table, 1, 0, 1)), DataType::i64),
                                         slice_axis(table, 1, 1, 4), node.integers("pooled_shape"));
    const PixelRange y = pixel_range(node, regions, rows);
    const PixelRange x = pixel_range(node, regions, columns);
    const Tensor maxima = fold_samples(regions, {y.count, x.count}, regions.image.dims(2), -infinity,
                                       [&](Tensor total, Tensor row, Tensor column) {
                                           return maximum(total, regions.pixels(y.at(row), x.at(column)));
                                       });
    return {cast(select((y.count > 0) & (x.count > 0), maxima, 0), regions.image.element())};
}

}  // namespace backplane::core::lowering
