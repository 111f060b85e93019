#pragma once

#include <cstring>
#include <random>

#include <backplane/graph/builder.hpp>

#include "cpu/provider.hpp"

namespace backplane::cpu::testing {

using Bytes = std::vector<std::byte>;

template <typename T>
Bytes bytes_of(const std::vector<T>& elements) {
    const auto bytes = std::as_bytes(std::span(elements));
    return {bytes.begin(), bytes.end()};
}

/// Each element as a double, which is exact for all but large 64-bit integers.
std::vector<double> numbers_in(const Bytes& bytes, DataType type);

/// A graph under construction, with seeded weights.
class Sketch : private Graph, public GraphBuilder {
public:
    explicit Sketch(unsigned seed = 1) : GraphBuilder(static_cast<Graph&>(*this)), random(seed) {}

    using GraphBuilder::shape;
    using GraphBuilder::type;

    ValueId tensor(Shape shape, DataType type = DataType::f32) { return input("", {type, std::move(shape)}); }
    ValueId weight(const Shape& shape);
    /// Random bytes.
    ValueId codes(DataType type, const Shape& shape);
    ValueId centred(ValueId x, ValueId zero_point);
    ValueId indices(const Shape& shape, const Integers& elements);
    ValueId convolve(std::vector<ValueId> operands, std::int64_t stride, std::int64_t padding,
                     std::int64_t groups = 1, std::int64_t dilation = 1);
    /// Adds an output.
    void give(ValueId value) { outputs.push_back(value); }

    std::mt19937 random;
};

/// One way to compile.
struct Configuration {
    InstructionSet instruction_set;
    int level;
};

/// Each level on the best instruction set, each other set that the host has, and the tiles, vectors and
/// byte products of AVX-512 and NEON, whatever the host.
const std::vector<Configuration>& configurations();

/// A graph compiled for a provider, with the composites decomposed that it asks for.
class Compiled {
public:
    Compiled(CustomHardwareProvider& provider, Graph graph, const CompilationOptions& options = {});

    /// Every buffer ends at an inaccessible page, and has a checked pattern before it.
    [[nodiscard]] std::vector<Bytes> run(const std::vector<Bytes>& inputs, const SymbolValues& symbols = {},
                                         Cancellation cancellation = Cancellation()) const;
    [[nodiscard]] KernelInfo info() const { return kernel->info(); }

    Graph graph;
    std::unique_ptr<CustomKernel> kernel;
};

/// The descriptions of the steps that the graph is compiled to, a line each.
std::string steps_of(const Graph& graph, const Configuration& way = {host_instruction_sets().front(), 2});

CompilationOptions at_level(int level);
std::vector<Bytes> random_inputs(const Graph& graph, const SymbolValues& symbols);
std::vector<Bytes> run_reference(const Graph& graph, const std::vector<Bytes>& inputs,
                                 const SymbolValues& symbols = {});

/// Integers must be equal; floats within 2e-5 of the largest expected magnitude.
void check_close(const Bytes& actual, const Bytes& expected, DataType type);
void check_against_reference(const Graph& graph, const std::vector<SymbolValues>& sizes = {{}},
                             std::span<const Configuration> ways = configurations());

}  // namespace backplane::cpu::testing
