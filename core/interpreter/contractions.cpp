#include "interpreter/arithmetic.hpp"
#include "interpreter/evaluators.hpp"

namespace backplane::core::evaluators {
namespace {

/// The inner loop of both `dot` and `convolution`.
template <typename Number>
void add_multiple(Number* totals, Number factor, const Number* terms, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) totals[i] += factor * terms[i];
}

/// Calls `work` with a zero of the type in which elements of `type` are multiplied and summed.
template <typename Work>
void with_ring(DataType type, const Work& work) {
    if (is_floating(type)) {
        work(double{});
    } else {
        work(std::uint64_t{});
    }
}

/// A window sliding over one plane: the axes that follow the batch and the channels.
class Window {
public:
    static constexpr std::int64_t padding = -1;

    Window(const Evaluation& call, Integers taps)
        : taps_(std::move(taps)),
          input_(call.operands[0].sizes.begin() + 2, call.operands[0].sizes.end()),
          output_(call.result().sizes.begin() + 2, call.result().sizes.end()),
          strides_(call.node.integers("strides")),
          dilations_(call.node.integers("dilations")),
          low_(call.dims("low")) {}

    /// The same window over a plane that includes this much of the padding.
    [[nodiscard]] Window including(const Integers& low, const Integers& high) const {
        Window wider = *this;
        for (std::size_t axis = 0; axis < input_.size(); ++axis) {
            wider.input_[axis] =
                detail::checked_add(detail::checked_add(low[axis], high[axis]), input_[axis]);
            wider.low_[axis] -= low[axis];
        }
        return wider;
    }

    [[nodiscard]] std::int64_t tap_count() const { return element_count(taps_); }
    [[nodiscard]] std::int64_t input_count() const { return element_count(input_); }
    [[nodiscard]] std::int64_t output_count() const { return element_count(output_); }

    /// For each output position, the offset in the plane that lies under `tap`, or `padding`.
    [[nodiscard]] Integers sources(std::int64_t tap) const {
        if (input_count() == 0) return Integers(output_count(), padding);
        Integers offsets{0};
        std::int64_t later_taps = tap_count();
        for (std::size_t axis = 0; axis < taps_.size(); ++axis) {
            later_taps /= taps_[axis];
            const std::int64_t first = (tap / later_taps % taps_[axis] * dilations_[axis]) - low_[axis];
            for (const std::int64_t outer : std::exchange(offsets, {})) {
                for (std::int64_t output = 0; output < output_[axis]; ++output) {
                    const std::int64_t at = first + (output * strides_[axis]);
                    const bool inside = outer != padding && at >= 0 && at < input_[axis];
                    offsets.push_back(inside ? (outer * input_[axis]) + at : padding);
                }
            }
        }
        return offsets;
    }

private:
    Integers taps_;
    Integers input_;
    Integers output_;
    Integers strides_;
    Integers dilations_;
    Integers low_;
};

/// Combines the elements under each window, skipping the padding.
template <typename Wide>
std::vector<Wide> pool(const Evaluation& call, const Window& window, Combiner combiner) {
    const Binary<Wide> combine = function_of<Wide>(combiner);
    const std::vector<Wide> input = load_all<Wide>(call.operands[0]);
    std::vector<Wide> totals(call.result().count(), identity_of<Wide>(combiner, call.result().element));
    const std::int64_t plane_size = window.input_count();
    for (std::int64_t tap = 0; tap < window.tap_count(); ++tap) {
        call.cancellation.throw_if_requested();
        const Integers sources = window.sources(tap);
        auto total = totals.begin();
        for (std::int64_t plane = 0; total != totals.end(); plane += plane_size) {
            for (const std::int64_t source : sources) {
                if (source != Window::padding) *total = combine(*total, input[plane + source]);
                ++total;
            }
        }
    }
    return totals;
}

template <typename Number>
void multiply_matrices(const Evaluation& call) {
    constexpr std::int64_t most_rows = 64;  // Each row of `right` is widened once for so many of `left`.
    const Operand& left = call.operands[0];
    const Operand& right = call.operands[1];
    const std::int64_t depth = left.sizes.back();
    const std::int64_t columns = right.sizes.back();
    const std::int64_t all_rows = call.result().count() / columns;
    const std::int64_t batch_rows = right.sizes.size() == 2 ? all_rows : left.sizes[left.sizes.size() - 2];

    std::vector<Number> factors;
    std::vector<Number> terms(columns);
    std::vector<Number> totals;
    for (std::int64_t first = 0; first < all_rows;) {
        const std::int64_t batch = first / batch_rows;
        const std::int64_t rows = std::min(most_rows, ((batch + 1) * batch_rows) - first);
        factors.resize(rows * depth);
        load<Number>(left, first * depth, factors);
        totals.assign(rows * columns, 0);
        for (std::int64_t k = 0; k < depth; ++k) {
            call.cancellation.throw_if_requested();
            load<Number>(right, ((batch * depth) + k) * columns, terms);
            for (std::int64_t row = 0; row < rows; ++row) {
                add_multiple(&totals[row * columns], factors[(row * depth) + k], terms.data(), columns);
            }
        }
        store<Number>(totals, call.result(), first * columns);
        first += rows;
    }
}

template <typename Number>
void convolve(const Evaluation& call) {
    const Integers& filter_sizes = call.operands[1].sizes;
    const Window window(call, {filter_sizes.begin() + 2, filter_sizes.end()});
    const std::int64_t channels = call.operands[0].sizes[1];
    const std::int64_t outputs = filter_sizes[0];
    const std::int64_t group_channels = filter_sizes[1];
    const std::int64_t group_outputs = outputs / call.node.integer("groups");
    const std::int64_t taps = window.tap_count();
    const std::int64_t plane_size = window.input_count();
    const std::int64_t positions = window.output_count();

    const std::vector<Number> filter = load_all<Number>(call.operands[1]);
    std::vector<Number> bias(outputs, 0);
    if (call.operands.size() > 2) load<Number>(call.operands[2], 0, bias);
    std::vector<Number> image(channels * plane_size);
    std::vector<Number> samples(positions);
    std::vector<Number> totals;
    for (std::int64_t batch = 0; batch < call.result().sizes[0]; ++batch) {
        load<Number>(call.operands[0], batch * std::ssize(image), image);
        totals.clear();
        for (const Number start : bias) totals.insert(totals.end(), positions, start);
        for (std::int64_t tap = 0; tap < taps && channels > 0; ++tap) {
            const Integers sources = window.sources(tap);
            for (std::int64_t channel = 0; channel < channels; ++channel) {
                call.cancellation.throw_if_requested();
                for (std::int64_t i = 0; i < positions; ++i) {
                    samples[i] =
                        sources[i] == Window::padding ? 0 : image[(channel * plane_size) + sources[i]];
                }
                const std::int64_t first_output = channel / group_channels * group_outputs;
                for (std::int64_t output = first_output; output < first_output + group_outputs; ++output) {
                    const std::int64_t kernel = (output * group_channels) + (channel % group_channels);
                    add_multiple(&totals[output * positions], filter[(kernel * taps) + tap], samples.data(),
                                 positions);
                }
            }
        }
        store<Number>(totals, call.result(), batch * std::ssize(totals));
    }
}

}  // namespace

void dot(const Evaluation& call) {
    with_ring(call.result().element, [&]<typename Number>(Number) { multiply_matrices<Number>(call); });
}

void convolution(const Evaluation& call) {
    with_ring(call.result().element, [&]<typename Number>(Number) { convolve<Number>(call); });
}

void max_pool(const Evaluation& call) {
    const Window window(call, call.node.integers("window"));
    with_wide_type(call.result().element, [&]<typename Wide>(Wide) {
        store<Wide>(pool<Wide>(call, window, Combiner::max), call.result());
    });
}

void average_pool(const Evaluation& call) {
    const Window window(call, call.node.integers("window"));
    std::vector<double> totals = pool<double>(call, window, Combiner::add);
    const Window counted = window.including(call.dims("counted_low"), call.dims("counted_high"));
    std::vector<double> counts(window.output_count(), 0);
    for (std::int64_t tap = 0; tap < counted.tap_count(); ++tap) {
        call.poll(tap);
        const Integers sources = counted.sources(tap);
        for (std::size_t i = 0; i < counts.size(); ++i) counts[i] += sources[i] == Window::padding ? 0 : 1;
    }
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] /= counts[i % counts.size()];
    store<double>(totals, call.result());
}

}  // namespace backplane::core::evaluators
