#include "codegen/cpu/winograd.hpp"

#include <cmath>

#include "codegen/indexing.hpp"
#include "codegen/tile_transform.hpp"

namespace backplane::codegen::cpu {

struct WinogradForm {
    std::vector<double> points;  ///< Infinity is always one more.

    /// Along each side of a tile.
    [[nodiscard]] std::int64_t inputs() const { return std::ssize(points) + 1; }
    [[nodiscard]] std::int64_t outputs() const { return inputs() - 2; }
};

namespace {

/// Points that are exact in binary and lie near 1 round least. These err two to four times less than 0, 1, 2.
const std::array<WinogradForm, 3> forms{
    {{{0, 1, -1}}, {{0.5, -0.5, 1.5, -1.5}}, {{0, 0.625, -0.625, 1.5, -1.5}}}};

// The costs, in multiplications.
constexpr double fetching_a_weight = 8;
constexpr double transforming_an_element = 12;

/// The coefficients of the polynomial with these roots, from the constant up.
std::vector<double> polynomial_through(const std::vector<double>& roots) {
    std::vector<double> coefficients{1};
    for (const double root : roots) {
        coefficients.insert(coefficients.begin(), 0);
        for (std::size_t i = 0; i + 1 < coefficients.size(); ++i)
            coefficients[i] -= root * coefficients[i + 1];
    }
    return coefficients;
}

struct Transforms {
    TileTransform image;
    TileTransform filter;
    TileTransform result;
};

Transforms transforms_of(const WinogradForm& form) {
    Transforms made;
    for (const double point : form.points) {
        std::vector<double> others = form.points;
        std::erase(others, point);
        made.image.matrix.emplace_back(polynomial_through(others)).push_back(0);
        double scale = 1;
        for (const double other : others) scale /= point - other;
        made.filter.matrix.push_back({scale, scale * point, scale * point * point});
    }
    made.image.matrix.push_back(polynomial_through(form.points));
    made.filter.matrix.push_back({0, 0, 1});
    for (std::int64_t power = 0; power < form.outputs(); ++power) {
        std::vector<double>& row = made.result.matrix.emplace_back();
        for (const double point : form.points) row.push_back(std::pow(point, power));
        row.push_back(power + 1 == form.outputs() ? 1 : 0);
    }
    return made;
}

ValueId apply(ProductBuilder& build, const TileTransform& transform, ValueId x) {
    TensorType result = build.type(x);
    result.shape[0] = result.shape[1] = std::ssize(transform.matrix);
    return build.add_own(transform.to_node(x), result);
}

/// A view of the padded image as [side, side, batch, tiles down, tiles across, channels].
ValueId tiles_of(ProductBuilder& build, const Node& convolution, const WinogradForm& form,
                 const Shape& tiles) {
    const Shape image = build.shape(convolution.inputs[0]);
    const Shape low = joined({0, 0}, convolution.dims("low"));
    Shape high(image.size(), 0);
    for (const std::size_t axis : {2, 3})
        high[axis] = (tiles[axis - 2] * form.outputs()) + 2 - low[axis] - image[axis];
    const ValueId padded = build.pad(convolution.inputs[0], build.scalar(DataType::f32, 0), low, high);
    const Shape shape{form.inputs(), form.inputs(), image[0], tiles[0], tiles[1], image[1]};
    return build.apply(Op::gather,
                       {padded, window_index(build, shape, 3, form.outputs(), 0, 1),
                        window_index(build, shape, 4, form.outputs(), 1, 1)},
                       {{"sources", Integers{2, 5, -1, -1}}, {"shape", shape}, {"in_range", 1}});
}

}  // namespace

const WinogradForm* choose_winograd(const Graph& graph, const Node& convolution) {
    const Shape& filter = graph.shape(convolution.inputs[1]);
    const Shape& result = graph.shape(convolution.output());
    if (filter.size() != 4 || filter[2] != 3 || filter[3] != 3 || convolution.integer("groups") != 1 ||
        convolution.integers("strides") != Integers{1, 1} ||
        convolution.integers("dilations") != Integers{1, 1}) {
        return nullptr;
    }
    const auto number = [](const Dim& dim) { return static_cast<double>(typical_value(dim)); };
    const auto batch = static_cast<double>(typical_value(result[0], 1));
    const auto cost = [&](double matrices, std::int64_t side, double per_element) {
        const double rows = batch * number(ceil_div(result[2], side)) * number(ceil_div(result[3], side));
        return matrices * ((number(filter[0] * filter[1]) * (rows + fetching_a_weight)) +
                           (number(filter[0] + filter[1]) * rows * per_element));
    };
    // A small gain is not worth the memory and the rounding.
    double least = 0.8 * cost(9, 1, 0);
    const WinogradForm* best = nullptr;
    for (const WinogradForm& form : forms) {
        const double own =
            cost(number(form.inputs() * form.inputs()), form.outputs(), transforming_an_element);
        if (own >= least) continue;
        least = own;
        best = &form;
    }
    return best;
}

ValueId convolve_by_winograd(ProductBuilder& build, const Node& convolution, const WinogradForm& form) {
    const Shape result = build.shape(convolution.output());
    const Shape tiles{ceil_div(result[2], form.outputs()), ceil_div(result[3], form.outputs())};
    const Transforms transforms = transforms_of(form);
    const Tile tile = choose_tile(result[0] * product(tiles), build.shape(convolution.inputs[1])[1],
                                  result[1], build.machine());

    const ValueId taps_first = build.transpose(convolution.inputs[1], {2, 3, 1, 0});
    const ValueId panels = apply(build, transforms.filter, build.pack(taps_first, 2, tile.width));
    const ValueId image = apply(build, transforms.image, tiles_of(build, convolution, form, tiles));
    ValueId sums = apply(build, transforms.result,
                         build.multiply(image, {panels}, {.batch_axes = 2}, tile.rows, result[1]));

    // [side, side, batch, down, across, outputs] becomes [batch, outputs, height, width].
    sums = build.transpose(sums, {2, 5, 3, 0, 4, 1});
    sums = build.reshape(sums, {result[0], result[1], tiles[0] * form.outputs(), tiles[1] * form.outputs()});
    return build.slice(sums, Shape(4, 0), Integers(4, 1), result);
}

}  // namespace backplane::codegen::cpu
