// What tests/tools/test_conform.py cannot show with its pointwise plugin: where the tolerances lie, and the
// faults of a device that takes everything.

#include <cmath>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <backplane/graph/operations.hpp>
#include <backplane/half.hpp>

#include "conformance/check.hpp"
#include "interpreter/interpretation.hpp"

namespace backplane::core::conformance {
namespace {

using Numbers = std::vector<double>;
using enum Outcome::Result;

/// A device that is the interpreter, but for what a test changes.
struct Traits {
    Evaluator arithmetic = interpret;
    std::function<Support(const Node&)> answer = [](const Node& node) {
        return node.op == Op::other ? Support::no("it is unknown") : Support::native();
    };
    GroupSupport group;
    std::string fault;
};

/// Counts executions.
class Profiler final : public HardwareProfiler {
public:
    explicit Profiler(std::string fault) : fault_(std::move(fault)) {}

    void start(std::string_view session) override {
        if (fault_ == "runs one session at a time") running_.clear();
        running_.emplace(session);
    }
    void stop(std::string_view session) override {
        if (fault_ != "never stops") running_.erase(std::string(session));
    }
    [[nodiscard]] ProfileSummary summary(std::string_view session) const override {
        const auto found = calls_.find(session);
        if (found == calls_.end()) return {.session = std::string(session)};
        return {.session = found->first, .operations = {{.calls = found->second}}};
    }
    void reset() override {
        running_.clear();
        if (fault_ != "never forgets") calls_.clear();
    }
    [[nodiscard]] Timeline timeline(std::string_view /*session*/) const override { return {{latest_}}; }
    void count() {
        if (fault_ != "keeps its own time")
            latest_.start_ns =
                std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
        for (const std::string& session : running_) ++calls_[session];
    }

private:
    std::string fault_;
    std::set<std::string> running_;
    std::map<std::string, std::uint64_t, std::less<>> calls_;
    TimelineEvent latest_;
};

/// The address of a weight's bytes, without a handle.
class Borrowed final : public WeightStorage {
public:
    explicit Borrowed(std::span<const std::byte> bytes) : bytes_(bytes) {}
    [[nodiscard]] std::span<const std::byte> bytes() const override { return bytes_; }

private:
    std::span<const std::byte> bytes_;
};

class Kernel final : public CustomKernel {
public:
    Kernel(Graph graph, const Traits& traits, Profiler& profiler)
        : graph_(std::move(graph)), traits_(traits), profiler_(profiler) {
        for (Node& node : graph_.nodes) {
            if (node.weight && traits.fault == "keeps no handle")
                node.weight = std::make_shared<Borrowed>(node.weight->bytes());
        }
    }

    void execute(const Execution& execution) override {
        if (traits_.fault == "gives up silently" && execution.services.cancellation.is_requested()) return;
        const SymbolValues symbols = bind_symbols(symbols_of(graph_), execution.symbols);
        HostTensors inputs;
        for (const DeviceBuffer& buffer : execution.inputs) {
            const TensorType& type = graph_.type(graph_.inputs[inputs.size()]);
            inputs.push_back({type.element, evaluate(type.shape, symbols),
                              copy_to_weight<std::byte>({host_address(buffer), buffer.size})});
        }
        const HostTensors outputs =
            interpret_outputs(graph_, inputs, symbols, Cancellation(), traits_.arithmetic);
        for (std::size_t i = 0; i < outputs.size(); ++i)
            std::ranges::copy(outputs[i].elements->bytes(), host_address(execution.outputs[i]));
        profiler_.count();
    }

private:
    Graph graph_;
    const Traits& traits_;
    Profiler& profiler_;
};

class Provider final : public CustomHardwareProvider {
public:
    explicit Provider(const Traits& traits) : traits_(traits), profiler_(traits.fault) {}

    [[nodiscard]] std::string name() const override { return "test"; }
    [[nodiscard]] HardwareCapability capability() const override { return {}; }
    [[nodiscard]] Support supports(const Graph&, const Node& node, const CompilationOptions&) const override {
        return traits_.answer(node);
    }
    [[nodiscard]] GroupSupport supports_group(const Graph&, const CompilationOptions&) const override {
        return traits_.group;
    }
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions&,
                                          const Services&) override {
        return std::make_unique<Kernel>(subgraph, traits_, profiler_);
    }
    HardwareProfiler* profiler() override { return &profiler_; }

private:
    const Traits& traits_;
    Profiler profiler_;
};

Outcome outcome(const std::string& name, const Traits& traits, Precision precision = Precision::model) {
    const auto check = std::ranges::find(all_checks(), name, &Check::name);
    REQUIRE(check != all_checks().end());
    const Outcome found = check->run({.device = {.id = "test:0"},
                                      .open = [&] { return std::make_shared<Provider>(traits); },
                                      .options = {.precision = precision},
                                      .executor = Executor()});
    UNSCOPED_INFO(name << ": " << found.message);
    return found;
}

double to_half(double number) {
    return static_cast<double>(Half(number));
}

/// Keeps each f32 result in 16 bits.
void interpret_in_halves(const Evaluation& call) {
    interpret(call);
    const Result& result = call.result();
    if (result.element != DataType::f32) return;
    Numbers numbers = load_all<double>({result.element, result.sizes, result.data});
    std::ranges::transform(numbers, numbers.begin(), to_half);
    store<double>(numbers, result);
}

/// Computes `op` along the rows of a matrix with `on_row`, and all else rightly.
Traits with_rows(Op op, const std::function<Numbers(const Node&, Numbers)>& on_row) {
    return {[=](const Evaluation& call) {
        interpret(call);
        const Node& node = call.node;
        if (node.op != op || call.operands[0].sizes.size() != 2 || call.operands[0].count() == 0) return;
        if (op == Op::reduce ? node.integers("axes") != Integers{1} : node.integer("axis") != 1) return;
        const Operand& x = call.operands[0];
        for (std::int64_t row = 0; row < x.sizes[0]; ++row) {
            Numbers elements(x.sizes[1]);
            load<double>(x, row * x.sizes[1], elements);
            store<double>(on_row(node, elements), call.result(), row * call.result().sizes[1]);
        }
    }};
}

Support in_pieces(const Node& node) {
    return is_composite(node.op) ? Support::decompose() : Support::native();
}

TEST_CASE("f32 may be computed in halves only if the precision says so") {
    const std::string name =
        GENERATE("operations/add/f32", "operations/exp/f32", "operations/sin/f32", "operations/gelu/f32",
                 "operations/softmax/f32", "operations/layer_norm/f32", "operations/reduce/f32",
                 "operations/scatter/f32", "operations/dot/f32", "operations/convolution/f32",
                 "operations/average_pool/f32", "graphs/layers/f32", "graphs/chains/f32");
    for (const Traits& traits : {Traits{interpret_in_halves}, Traits{interpret_in_halves, in_pieces}}) {
        CHECK(outcome(name, traits).result == wrong);
        CHECK(outcome(name, traits, Precision::fp16).result == passed);
    }
}

TEST_CASE("a sum of halves may be in any order, but must be carried in f32") {
    const auto summing_with = [](double (*round)(double)) {
        return with_rows(Op::reduce, [=](const Node& node, Numbers row) {
            if (combiner_of(node.attributes) != Combiner::add) return Numbers();
            std::ranges::sort(row, std::greater(), [](double x) { return std::isnan(x) ? 0 : x; });
            double total = 0;
            for (const double element : row) total = round(total + element);
            return Numbers{total};
        });
    };
    CHECK(outcome("operations/reduce/f16",
                  summing_with([](double x) -> double { return static_cast<float>(x); }))
              .result == passed);
    CHECK(outcome("operations/reduce/f16", summing_with(to_half)).result == wrong);
}

TEST_CASE("softmax must subtract the maximum") {
    const Outcome found =
        outcome("operations/softmax/f32", with_rows(Op::softmax, [](const Node&, Numbers row) {
                    double total = 0;
                    for (double& element : row) total += element = std::exp(element);
                    for (double& element : row) element /= total;
                    return row;
                }));
    CHECK(found.result == wrong);
    CHECK(found.message.starts_with("'elements whose powers overflow' on f32[3, 19]: element [0, 0]"));
}

TEST_CASE("a device that takes some variants passes, and one that takes none is refused") {
    const Traits flat{.answer = [](const Node& node) {
        const bool is_flat = node.op == Op::convolution && node.integers("strides").size() == 2;
        return is_flat ? Support::native() : Support::no("only planes");
    }};
    const Outcome some = outcome("operations/convolution/f32", flat);
    CHECK(some.result == passed);
    CHECK(some.message == "declined 2 of 15 variants, such as 'one axis': test:0: only planes");
    CHECK(outcome("operations/max_pool/f32", flat).result == refused);
    CHECK(outcome("operations/add/f32", {.group = {0, "never"}}).result == refused);
    CHECK(outcome("operations/softmax/f32", {.answer = in_pieces, .group = {1, "one at a time"}}).result ==
          passed);
}

TEST_CASE("each broken promise is found by its check") {
    const auto [name, fault] = GENERATE(table<std::string, std::string>({
        {"profiler/sessions", "never stops"},
        {"profiler/overlap", "runs one session at a time"},
        {"profiler/timeline", "keeps its own time"},
        {"profiler/reset", "never forgets"},
        {"lifecycle/kernel_outlives_graph", "keeps no handle"},
        {"lifecycle/cancellation/execute", "gives up silently"},
    }));
    CHECK(outcome(name, {}).result == passed);
    CHECK(outcome(name, {.fault = fault}).result == wrong);
}

TEST_CASE("answers must be stable, explained, and no to what is unknown") {
    int questions = 0;
    const auto moody = [&](const Node&) {
        return ++questions < 100 ? Support::native() : Support::no("tired");
    };
    CHECK(outcome("claims/stable_answers", {.answer = moody}).result == wrong);
    CHECK(outcome("claims/reasons", {.group = {0, ""}}).result == wrong);
    CHECK(outcome("claims/unknown_operations", {.answer = in_pieces}).result == wrong);
}

}  // namespace
}  // namespace backplane::core::conformance
