#include "providers/cpu/harness.hpp"

#include <catch2/catch_test_macros.hpp>

#include <backplane/graph/text.hpp>

#include "interpreter/reference.hpp"
#include "passes/decompose.hpp"
#include "providers/cpu/guarded_buffer.hpp"

namespace backplane::cpu::testing {
namespace {

/// Claims three threads and runs their tasks backwards, so work is divided but failures repeat.
constexpr bp_executor divided{sizeof(bp_executor), nullptr, 3,
                              [](void*, std::size_t count, bp_task task, void* argument) {
                                  while (count > 0) task(argument, --count);
                              }};

template <typename T>
std::vector<double> widen(const Bytes& bytes) {
    std::vector<double> numbers;
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(T)) {
        T element{};
        std::memcpy(&element, &bytes[offset], sizeof element);
        numbers.push_back(static_cast<double>(element));
    }
    return numbers;
}

Bytes random_bytes(const TensorType& type, const SymbolValues& symbols, std::mt19937& random) {
    const auto count = static_cast<std::size_t>(evaluate(type.element_count(), symbols));
    const auto fraction = [&] { return (static_cast<double>(random() % 20001) / 10000) - 1; };
    if (type.element == DataType::f32 || type.element == DataType::f64) {
        std::vector<double> numbers(count);
        std::ranges::generate(numbers, fraction);
        return type.element == DataType::f64 ? bytes_of(numbers)
                                             : bytes_of(std::vector<float>(numbers.begin(), numbers.end()));
    }
    Bytes bytes(count * size_of(type.element));
    std::ranges::generate(bytes, [&] {
        return static_cast<std::byte>(random() % (type.element == DataType::boolean ? 2 : 256));
    });
    return bytes;
}

}  // namespace

void check_close(const Bytes& actual, const Bytes& expected, DataType type) {
    if (!is_floating(type)) {
        const bool identical = actual == expected;
        REQUIRE(identical);
        return;
    }
    const std::vector<double> got = numbers_in(actual, type);
    const std::vector<double> wanted = numbers_in(expected, type);
    double largest = 1;
    for (const double number : wanted)
        largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
    const auto agree = [&](double left, double right) {
        return left == right || (std::isnan(left) && std::isnan(right)) ||
               std::abs(left - right) <= 2e-5 * largest;
    };
    const auto [left, right] = std::ranges::mismatch(got, wanted, agree);
    if (left != got.end()) FAIL("element " << (left - got.begin()) << " is " << *left << ", not " << *right);
    SUCCEED();
}

std::vector<double> numbers_in(const Bytes& bytes, DataType type) {
    switch (type) {
        case DataType::f16: return widen<Half>(bytes);
        case DataType::bf16: return widen<BrainHalf>(bytes);
        case DataType::f32: return widen<float>(bytes);
        case DataType::f64: return widen<double>(bytes);
        case DataType::i64: return widen<std::int64_t>(bytes);
        default: fail(ErrorCode::unsupported, "the tests do not read ", type);
    }
}

ValueId Sketch::weight(const Shape& shape) {
    const TensorType type{DataType::f32, shape};
    return constant(type, make_weight(random_bytes(type, {}, random)));
}

ValueId Sketch::codes(DataType type, const Shape& shape) {
    return constant({type, shape}, make_weight(random_bytes({type, shape}, {}, random)));
}

ValueId Sketch::centred(ValueId x, ValueId zero_point) {
    const ValueId wide = cast(x, DataType::i32);
    return sub(wide, cast(zero_point, DataType::i32));
}

ValueId Sketch::indices(const Shape& shape, const Integers& elements) {
    return constant({DataType::i64, shape}, make_weight(bytes_of(elements)));
}

ValueId Sketch::convolve(std::vector<ValueId> operands, std::int64_t stride, std::int64_t padding,
                         std::int64_t groups, std::int64_t dilation) {
    const std::size_t axes = rank(operands[0]) - 2;
    return apply(Op::convolution, std::move(operands),
                 {{"strides", Integers(axes, stride)},
                  {"dilations", Integers(axes, dilation)},
                  {"low", Shape(axes, padding)},
                  {"high", Shape(axes, padding)},
                  {"groups", groups}});
}

const std::vector<Configuration>& configurations() {
    static const std::vector<Configuration> all = [] {
        const InstructionSet& best = host_instruction_sets().front();
        std::vector<Configuration> ways{{best, 0}, {best, 1}, {best, 3}};
        for (const InstructionSet& set : host_instruction_sets()) ways.push_back({set, 2});
        for (const int vector_bytes : {64, 16}) {
            ways.push_back({{concatenate(vector_bytes, "-byte vectors"),
                             {vector_bytes, 32},
                             best.llvm_triple,
                             best.llvm_cpu,
                             best.llvm_features},
                            2});
            // VNNI's products of bytes, and Arm's, spelt out in ordinary instructions.
            ways.back().instruction_set.machine.byte_products =
                vector_bytes == 64 ? codegen::ir::ByteSigns::unsigned_by_signed
                                   : codegen::ir::ByteSigns::signed_by_signed;
        }
        return ways;
    }();
    return all;
}

std::string steps_of(const Graph& graph, const Configuration& way) {
    CpuProvider provider(way.instruction_set);
    std::string lines;
    for (const KernelStep& step : Compiled(provider, graph, at_level(way.level)).info().steps)
        lines += step.description + '\n';
    return lines;
}

CompilationOptions at_level(int level) {
    CompilationOptions options;
    options.optimization_level = level;
    return options;
}

Compiled::Compiled(CustomHardwareProvider& provider, Graph original, const CompilationOptions& options)
    : graph(std::move(original)) {
    while (true) {
        std::vector<bool> selected;
        for (const Support& support : provider.supports_each(graph, options)) {
            if (support.kind == Support::Kind::no) fail(ErrorCode::unsupported, support.reason);
            selected.push_back(support.kind == Support::Kind::decompose);
        }
        if (std::ranges::find(selected, true) == selected.end()) break;
        graph = core::decompose(graph, selected);
    }
    kernel = provider.compile(graph, options, {Executor(&divided), Cancellation()});
}

std::vector<Bytes> Compiled::run(const std::vector<Bytes>& inputs, const SymbolValues& symbols,
                                 Cancellation cancellation) const {
    for (const Dim& requirement : graph.requirements) REQUIRE(evaluate(requirement, symbols) >= 0);
    std::vector<std::int64_t> sizes;
    for (const std::string& name : symbols_of(graph)) sizes.push_back(symbols.at(name));
    const Services services{Executor(&divided), cancellation};
    const std::unique_ptr<KernelState> state = kernel->prepare(sizes, services);

    std::vector<std::unique_ptr<GuardedBuffer>> memory;
    std::vector<DeviceBuffer> buffers;
    const auto allocate = [&](std::size_t size) -> const GuardedBuffer& {
        buffers.push_back(memory.emplace_back(std::make_unique<GuardedBuffer>(size))->buffer());
        return *memory.back();
    };
    for (const Bytes& input : inputs) std::ranges::copy(input, allocate(input.size()).bytes().begin());
    for (const ValueId output : graph.outputs)
        allocate(static_cast<std::size_t>(evaluate(graph.type(output).byte_size(), symbols)));
    allocate(state ? state->scratch_bytes : 0);
    kernel->execute({sizes, std::span(buffers).first(inputs.size()),
                     std::span(buffers).subspan(inputs.size(), graph.outputs.size()), buffers.back(),
                     state.get(), nullptr, services});

    for (const auto& buffer : memory) REQUIRE(buffer->is_intact());
    std::vector<Bytes> outputs;
    for (const auto& buffer : std::span(memory).subspan(inputs.size(), graph.outputs.size())) {
        outputs.emplace_back(buffer->bytes().begin(), buffer->bytes().end());
    }
    return outputs;
}

std::vector<Bytes> random_inputs(const Graph& graph, const SymbolValues& symbols) {
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
    std::vector<Bytes> inputs;
    inputs.reserve(graph.inputs.size());
    for (const ValueId input : graph.inputs)
        inputs.push_back(random_bytes(graph.type(input), symbols, random));
    return inputs;
}

std::vector<Bytes> run_reference(const Graph& graph, const std::vector<Bytes>& inputs,
                                 const SymbolValues& symbols) {
    const auto reference = core::make_reference_discovery()->create_provider(0);
    return Compiled(*reference, graph).run(inputs, symbols);
}

void check_against_reference(const Graph& graph, const std::vector<SymbolValues>& sizes,
                             std::span<const Configuration> ways) {
    INFO(to_text(graph));
    std::vector<std::vector<Bytes>> inputs;
    std::vector<std::vector<Bytes>> expected;
    expected.reserve(sizes.size());
    for (const SymbolValues& symbols : sizes) {
        expected.push_back(run_reference(graph, inputs.emplace_back(random_inputs(graph, symbols)), symbols));
    }
    for (const auto& [instruction_set, level] : ways) {
        INFO(instruction_set.name << " at level " << level);
        CpuProvider provider(instruction_set);
        const Compiled compiled(provider, graph, at_level(level));
        for (std::size_t trial = 0; trial < sizes.size(); ++trial) {
            const std::vector<Bytes> actual = compiled.run(inputs[trial], sizes[trial]);
            for (std::size_t output = 0; output < actual.size(); ++output) {
                INFO("sizes number " << trial << ", output " << output);
                check_close(actual[output], expected[trial][output],
                            graph.type(graph.outputs[output]).element);
            }
        }
    }
}

}  // namespace backplane::cpu::testing
