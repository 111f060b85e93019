#include "driver/simulator.hpp"

#include "driver/lanes.hpp"

namespace npu {
namespace {

constexpr std::uint64_t multiply_accumulates_per_cycle = 1024;
constexpr std::uint64_t bytes_per_cycle = 64;

constexpr std::int64_t counted_padding = -1;
constexpr std::int64_t uncounted_padding = -2;

/// Which element of a channel each tap of the window reads for each result, as [taps, results].
Sizes window_reads(const Instruction& instruction) {
    const Window& window = instruction.window;
    const auto input = std::span(instruction.x.shape).subspan(2);
    const auto output = std::span(instruction.result.shape).subspan(2);
    const std::int64_t results = count_of(output);
    Sizes reads(count_of(window.sizes) * results);
    for (std::int64_t index = 0; index < std::ssize(reads); ++index) {
        std::int64_t tap = index / results;
        std::int64_t result = index % results;
        std::int64_t stride = 1;
        std::int64_t padding = 0;
        for (std::size_t axis = input.size(); axis-- > 0;) {
            const std::int64_t at = (result % output[axis] * window.strides[axis]) - window.low[axis] +
                                    (tap % window.sizes[axis] * window.dilations[axis]);
            if (at < 0 || at >= input[axis]) padding = std::min(padding, counted_padding);
            if (at < -window.counted_low[axis] || at >= input[axis] + window.counted_high[axis])
                padding = uncounted_padding;
            reads[index] += at * stride;
            stride *= input[axis];
            tap /= window.sizes[axis];
            result /= output[axis];
        }
        if (padding != 0) reads[index] = padding;
    }
    return reads;
}

// NaN wins both.
constexpr auto greater = [](auto x, auto y) { return std::isnan(x) || x > y ? x : y; };
constexpr auto lesser = [](auto x, auto y) { return std::isnan(x) || x < y ? x : y; };

/// Executes one instruction whose result is not empty.
template <typename Lane>
class Unit {
public:
    Unit(const Instruction& instruction, Areas areas)
        : instruction_(instruction),
          areas_(areas),
          x_(load<Lane>(instruction.x, areas)),
          y_(load<Lane>(instruction.y, areas)),
          result_(count_of(instruction.result.shape)) {}

    /// Returns the number of multiply-accumulates.
    std::uint64_t execute() && {
        combine(x_, load<Lane>(instruction_.x_zero, areas_), std::minus());
        combine(y_, load<Lane>(instruction_.y_zero, areas_), std::minus());
        operate();
        combine(result_, load<Lane>(instruction_.bias, areas_), std::plus());
        combine(result_, load<Lane>(instruction_.residual, areas_), std::plus());
        for (Lane& lane : result_) lane = activate(lane);
        store(result_, instruction_.result, areas_);
        return multiply_accumulates_;
    }

private:
    using Lanes = std::vector<Lane>;
    static constexpr bool is_float = std::is_same_v<Lane, float>;

    static void combine(Lanes& lanes, const Lanes& others, auto operation) {
        for (std::size_t i = 0; i < others.size(); ++i) lanes[i] = operation(lanes[i], others[i]);
    }

    void operate() {
        switch (instruction_.opcode) {
            case Opcode::copy: return result_.swap(x_);
            case Opcode::add: return pointwise(std::plus());
            case Opcode::subtract: return pointwise(std::minus());
            case Opcode::multiply: return pointwise(std::multiplies());
            case Opcode::divide:
                return pointwise([](Lane x, Lane y) { return is_float || y != 0 ? x / y : 0; });
            case Opcode::minimum: return pointwise(lesser);
            case Opcode::maximum: return pointwise(greater);
            case Opcode::sum_rows: return reduce_rows(0, std::plus());
            case Opcode::max_rows: return reduce_rows(lowest(), greater);
            case Opcode::max_pool: return pool(lowest(), greater);
            case Opcode::average_pool: return pool(0, std::plus());
            case Opcode::convolve: return convolve();
            case Opcode::matmul: return matmul();
        }
    }

    [[nodiscard]] Lane activate(Lane x) const {
        if constexpr (is_float) {
            if (instruction_.activation == Activation::sigmoid) return 1 / (1 + std::exp(-x));
            if (instruction_.activation == Activation::swish) return x / (1 + std::exp(-x));
        } else {
            with_element(instruction_.result.type, [&]<typename T>(T) { x = convert<Lane>(convert<T>(x)); });
        }
        return instruction_.activation == Activation::relu ? greater(x, Lane{0}) : x;
    }

    [[nodiscard]] Lane lowest() const {
        if constexpr (is_float) return -std::numeric_limits<float>::infinity();
        return instruction_.result.type == DataType::i8 ? INT8_MIN : 0;
    }

    void pointwise(auto operation) {
        result_.swap(x_);
        combine(result_, y_, operation);
    }

    void reduce_rows(Lane identity, auto operation) {
        const std::size_t length = x_.size() / result_.size();
        for (std::size_t row = 0; row < result_.size(); ++row) {
            const Lane* first = x_.data() + (row * length);
            result_[row] = std::accumulate(first, first + length, identity, operation);
        }
    }

    void pool(Lane identity, auto operation) {
        const Sizes reads = window_reads(instruction_);
        const std::size_t inputs = channel_size(instruction_.x);
        const std::size_t results = channel_size(instruction_.result);
        for (std::size_t index = 0; index < result_.size(); ++index) {
            const Lane* channel = x_.data() + (index / results * inputs);
            Lane total = identity;
            Lane counted = 0;
            for (std::size_t read = index % results; read < reads.size(); read += results) {
                if (reads[read] >= 0) total = operation(total, channel[reads[read]]);
                if (reads[read] != uncounted_padding) ++counted;
            }
            result_[index] =
                is_float && instruction_.opcode == Opcode::average_pool ? total / counted : total;
        }
    }

    /// For each image and group, the filters times a matrix that has a column for each window.
    void convolve() {
        const Sizes reads = window_reads(instruction_);
        const Sizes& filter = instruction_.y.shape;
        const std::size_t inputs = channel_size(instruction_.x);
        const std::size_t results = channel_size(instruction_.result);
        const std::size_t groups = filter[1] == 0 ? 1 : instruction_.x.shape[1] / filter[1];
        const std::size_t rows = filter[0] / groups;
        const std::size_t depth = y_.size() / filter[0];
        Lanes windows(depth * results);
        for (std::size_t part = 0; part < instruction_.x.shape[0] * groups; ++part) {
            Lane* next = windows.data();
            for (std::int64_t channel = 0; channel < filter[1]; ++channel) {
                const Lane* source = x_.data() + (((part * filter[1]) + channel) * inputs);
                for (const std::int64_t read : reads) *next++ = read >= 0 ? source[read] : 0;
            }
            accumulate(y_.data() + (part % groups * rows * depth), windows.data(),
                       &result_[part * rows * results], rows, depth, results);
        }
    }

    void matmul() {
        const Sizes& right = instruction_.y.shape;
        const std::size_t batches = count_of(std::span(right).first(right.size() - 2));
        const std::size_t depth = instruction_.x.shape.back();
        const std::size_t columns = right.back();
        const std::size_t rows = result_.size() / batches / columns;
        for (std::size_t batch = 0; batch < batches; ++batch) {
            accumulate(x_.data() + (batch * rows * depth), y_.data() + (batch * depth * columns),
                       &result_[batch * rows * columns], rows, depth, columns);
        }
    }

    void accumulate(const Lane* left, const Lane* right, Lane* sums, std::size_t rows, std::size_t depth,
                    std::size_t columns) {
        for (std::size_t row = 0; row < rows; ++row, sums += columns) {
            for (std::size_t k = 0; k < depth; ++k) {
                const Lane factor = left[(row * depth) + k];
                for (std::size_t column = 0; column < columns; ++column)
                    sums[column] += factor * right[(k * columns) + column];
            }
        }
        multiply_accumulates_ += rows * depth * columns;
    }

    static std::size_t channel_size(const Operand& image) {
        return count_of(std::span(image.shape).subspan(2));
    }

    const Instruction& instruction_;
    Areas areas_;
    Lanes x_;
    Lanes y_;
    Lanes result_;
    std::uint64_t multiply_accumulates_ = 0;
};

}  // namespace

Counters simulate(const Instruction& instruction, Areas areas) {
    Counters counters;
    if (count_of(instruction.result.shape) == 0) return counters;
    counters.multiply_accumulates = is_floating(instruction.result.type)
                                        ? Unit<float>(instruction, areas).execute()
                                        : Unit<std::int64_t>(instruction, areas).execute();
    for (const auto& [name, slot] : operand_slots) {
        if (const Operand& operand = instruction.*slot) counters.bytes_moved += operand.bytes();
    }
    const auto cycles_for = [](std::uint64_t work, std::uint64_t rate) { return (work + rate - 1) / rate; };
    counters.cycles = std::max(cycles_for(counters.multiply_accumulates, multiply_accumulates_per_cycle),
                               cycles_for(counters.bytes_moved, bytes_per_cycle));
    return counters;
}

}  // namespace npu
