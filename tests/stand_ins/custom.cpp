// A stand-in with custom operators of every kind, and a device that has kernels for two of them and nothing
// else.

#include <chrono>
#include <cstdlib>
#include <thread>

#include <backplane/sdk.hpp>
#include <backplane/sdk/operators.hpp>

namespace {

using namespace backplane;
using Types = std::vector<TensorType>;
using Values = std::vector<ValueId>;

/// `x * sigmoid(beta * x)`: a kernel and a decomposition.
CustomOperator swish() {
    return {.name = "example.Swish",
            .shape_rule =
                [](OperatorCall& call) {
                    rules::expect(is_floating(call.type(0).element), "it takes only floats");
                    call.default_attribute("beta", 1.0);
                    return Types{call.type(0)};
                },
            .decomposition =
                [](GraphBuilder& build, const OperatorCall& call) {
                    const ValueId x = call.operand(0);
                    const ValueId scaled =
                        build.mul(x, build.scalar(build.element(x), call.node().real("beta")));
                    return Values{build.mul(x, build.pointwise(Op::sigmoid, {scaled}))};
                }};
}

/// The inner product of two vectors: only a kernel.
CustomOperator inner() {
    return {.name = "example.Inner", .least_operands = 2, .shape_rule = [](OperatorCall& call) {
                call.require_equal(call.type(0).element_count(), call.type(1).element_count(), "the lengths");
                return Types{{call.type(0).element, {}}};
            }};
}

/// The elements of a vector before and from a constant position: only a decomposition, with two results.
CustomOperator cut() {
    return {.name = "example.Cut",
            .least_operands = 2,
            .decomposition = [](GraphBuilder& build, const OperatorCall& call) {
                const Weight given = call.constant(1);
                rules::expect(given && call.type(1).element == DataType::i64,
                              "the position must be a constant");
                std::int64_t at = 0;
                std::memcpy(&at, given->bytes().data(), sizeof(at));
                const Dim length = call.type(0).element_count();
                return Values{build.slice(call.operand(0), {0}, {1}, {at}),
                              build.slice(call.operand(0), {at}, {1}, {length - at})};
            }};
}

/// Multiplies by the length and by the version of the domain, and cannot do that for a symbol.
CustomOperator scale() {
    return {.name = "example.Scale", .decomposition = [](GraphBuilder& build, const OperatorCall& call) {
                if (!call.type(0).is_static()) fail(ErrorCode::unsupported, "it needs a fixed shape");
                const auto factor =
                    static_cast<double>(call.type(0).element_count().offset() * call.version());
                return Values{build.mul(call.operand(0), build.scalar(DataType::f32, factor))};
            }};
}

/// For faulty definitions. `conform` tries only matrices, so it can still check the others.
std::function<Types(OperatorCall&)> for_vectors(const TensorType& result) {
    return [result](OperatorCall& call) {
        rules::expect(call.type(0).rank() == 1, "it takes only vectors");
        return Types{result};
    };
}

bool has_fault(std::string_view fault) {
    const char* planted = std::getenv("STAND_IN_FAULT");
    return planted != nullptr && planted == fault;
}

Operators make_operators() {
    Operators operators;
    operators.add(swish()).add(inner()).add(cut()).add(scale());
    operators.add(
        {.name = "example.Inconsistent",
         .shape_rule = for_vectors({DataType::i32, {7}}),
         .decomposition = [](GraphBuilder&, const OperatorCall& call) { return Values{call.operand(0)}; }});
    operators.add(
        {.name = "example.Unbound", .shape_rule = for_vectors({DataType::f32, {Dim::symbol("who")}})});
    operators.add({.name = "example.Short", .shape_rule = [](OperatorCall& call) {
                       call.require_at_most(call.type(0).element_count(), 4, "the length");
                       return Types{call.type(0)};
                   }});
    operators.add_rule({"swish", "example.Swish",
                        has_fault("ignores_alternative") ? "mul(x, sigmoid|tanh(x))" : "mul(x, sigmoid(x))"});
    return operators;
}

class Kernel final : public CustomKernel {
public:
    Kernel(const Node& node, float error)
        : is_swish_(node.other_name == "example.Swish"),
          beta_(is_swish_ && !has_fault("ignores_beta") ? static_cast<float>(node.real("beta")) : 1),
          error_(error) {}

    void execute(const Execution& execution) override {
        const std::span x(host_address<float>(execution.inputs[0]), execution.inputs[0].size / sizeof(float));
        auto* y = host_address<float>(execution.outputs[0]);
        if (is_swish_) {
            std::ranges::transform(x, y, [&](float v) { return (v / (1 + std::exp(-beta_ * v))) + error_; });
        } else {
            *y = std::inner_product(x.begin(), x.end(), host_address<float>(execution.inputs.back()), 0.0F);
        }
    }

private:
    bool is_swish_;
    float beta_;
    float error_;
};

class Provider final : public CustomHardwareProvider {
public:
    [[nodiscard]] std::string name() const override { return "custom"; }
    [[nodiscard]] HardwareCapability capability() const override {
        return {.data_types = {DataType::f32},
                .operations = {"example.Swish", "example.Inner", "example.swish", "dot"},
                .options = {"error", "compile_forever"}};
    }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& /*options*/) const override {
        if (node.other_name != "example.Swish" && node.other_name != "example.Inner")
            return Support::no("it has only its own operators");
        return graph.type(node.output()).element == DataType::f32 ? Support::native()
                                                                  : Support::no("it has only f32");
    }

    [[nodiscard]] GroupSupport supports_group(const Graph& subgraph,
                                              const CompilationOptions& /*options*/) const override {
        if (std::ranges::count(subgraph.nodes, Op::constant, &Node::op) != 0)
            return {0, "it reads no constants"};
        return {1, "it runs one node at a time"};
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        while (options.provider_options.contains("compile_forever")) {
            services.progress.report("routing wires", 1, 4);
            services.cancellation.throw_if_requested();
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
        const auto error = options.provider_options.find("error");
        return std::make_unique<Kernel>(
            subgraph.nodes.back(), error != options.provider_options.end() ? std::stof(error->second) : 0);
    }
};

class Unlistable final : public OperatorLibrary {
public:
    OperatorList list() override { fail(ErrorCode::io_failed, "its table of operators is missing"); }
    Graph define(const Graph& call, std::int64_t /*version*/) override { return call; }
};

class Discovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override {
        return {
            {.name = "Custom", .realization = Realization::stand_in, .capability = Provider().capability()}};
    }
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t /*index*/) override {
        return std::make_unique<Provider>();
    }
    OperatorLibrary* operators() override {
        if (has_fault("unlistable")) return &unlistable_;
        return &operators_;
    }

private:
    Operators operators_ = make_operators();
    Unlistable unlistable_;
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(Discovery);
