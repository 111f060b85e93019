#pragma once

#include <backplane/graph/builder.hpp>

// Runs graphs on the reference device, for the tests of the interpreter and of the passes.

namespace backplane::testing {

using Numbers = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Tensor {
    TensorType type;
    std::vector<std::byte> bytes;

    [[nodiscard]] Numbers numbers() const;
    /// The elements of a 64-bit tensor, which `numbers` would round.
    [[nodiscard]] Integers integers() const;
};

Tensor tensor(DataType type, Shape shape, const Numbers& numbers);
/// Of rank 1.
Tensor list(DataType type, const Numbers& numbers);
Tensor integer_list(const Integers& numbers, DataType type = DataType::i64);
/// Whole numbers from -4 to 4, which every signed type holds and sums exactly.
Tensor small_numbers(DataType type, Shape shape, unsigned seed);

ValueId add_constant(GraphBuilder& builder, const Tensor& tensor);
std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs,
                        const SymbolValues& symbols = {});

/// A graph of one node, named "the_node", whose operands are inputs like `operands`.
Graph graph_of(Op op, const std::vector<Tensor>& operands, Attributes attributes = {});
Tensor compute(Op op, const std::vector<Tensor>& operands, Attributes attributes = {});

/// Spells numbers exactly, so that comparing tells the two zeros apart and takes NaN as equal to NaN.
std::string exactly(const Numbers& numbers);
std::string exactly(const Tensor& tensor);
/// The largest difference; infinite if the sizes differ, or only one side is NaN.
double distance(const Tensor& found, const Numbers& expected);

/// The attributes of a window with the same stride, dilation and padding on each of `axes` axes.
Attributes sliding(std::size_t axes, std::int64_t stride, std::int64_t dilation, const Dim& low,
                   const Dim& high, Attributes more);

}  // namespace backplane::testing
