#include <sys/wait.h>
#include <unistd.h>

#include "core/api/support.hpp"

// What another runtime needs: asking, storing what it has built, and lending its threads and buffers.

using namespace backplane;
using namespace backplane::testing;

namespace {

using Positions = std::vector<std::uint64_t>;
using Names = std::vector<std::string>;

Port vector_named(const std::string& name) {
    return {name, DataType::f32, std::vector<Dimension>{{std::nullopt, "n"}}};
}

ModelBuilder graph_of(const std::vector<NodeSpec>& nodes, bool declares = true) {
    ModelBuilder builder(18);
    builder.input(vector_named("x"));
    for (const NodeSpec& node : nodes) {
        builder.node(node);
        if (declares) builder.declare(vector_named(node.outputs.front()));
    }
    builder.output(nodes.back().outputs.front());
    return builder;
}

NodeSpec foreign(const std::string& input, const std::string& output) {
    return {.op = "Mystery", .inputs = {input}, .outputs = {output}, .domain = "elsewhere"};
}

Runtime with_sim() {
    return Runtime({.plugin_paths = {BACKPLANE_STAND_INS "/sim"}});
}

/// The exit status of a child that has done `work`.
int in_a_child(const std::function<bp_code()>& work) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(work());
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

TEST_CASE("no path leaves a group of supported nodes and comes back") {
    const ModelBuilder builder = graph_of({{"Neg", {"x"}, {"a"}},
                                           foreign("a", "b"),
                                           {"Add", {"a", "b"}, {"c"}},
                                           {"Abs", {"a"}, {"d"}},
                                           {"Mul", {"c", "d"}, {"y"}}},
                                          GENERATE(true, false));
    const SupportReport report = support_of(Runtime(), builder);
    CHECK_THAT(report.nodes[1].reason, ContainsSubstring("Mystery"));
    REQUIRE(report.groups.size() == 2);
    CHECK(report.groups[0].nodes == Positions{0, 3});
    CHECK(report.groups[0].inputs == Names{"x"});
    CHECK(report.groups[0].outputs == Names{"a", "d"});
    CHECK(report.groups[1].nodes == Positions{2, 4});
    CHECK(report.groups[1].inputs == Names{"a", "b", "d"});
    CHECK(report.groups[1].outputs == Names{"y"});
}

TEST_CASE("a device's own objections are found behind a node that is not supported") {
    const Runtime runtime = with_sim();
    const ModelBuilder builder =
        graph_of({foreign("x", "a"),
                  {.op = "Sin", .inputs = {"a"}, .outputs = {"b"}, .name = "twin"},
                  {.op = "Add", .inputs = {"b", "x"}, .outputs = {"y"}, .name = "twin"}});
    const SupportReport report = support_of(runtime, builder, {}, {.devices = "sim", .no_fallback = true});
    CHECK_THAT(report.nodes[1].reason, ContainsSubstring("sim:0"));
    REQUIRE(report.groups.size() == 1);
    CHECK(report.groups[0].nodes == Positions{2});
}

TEST_CASE("a malformed or withheld node is declined alone") {
    const ModelBuilder builder = graph_of({{"Neg", {"x"}, {"a"}, {{"colour", std::int64_t{1}}}},
                                           {"Neg", {"a"}, {"b"}},
                                           {"Scan", {"b"}, {"y"}}});
    const SupportReport report = support_of(Runtime(), builder, {.withheld = {2}});
    CHECK_THAT(report.nodes[0].reason, ContainsSubstring("colour"));
    REQUIRE(report.groups.size() == 1);
    CHECK(report.groups[0].nodes == Positions{1});
    CHECK_THROWS_WITH(support_of(Runtime(), builder, {.withheld = {3}}), ContainsSubstring("no node 3"));
}

TEST_CASE("a built model is stored whole, with its weights and kernels") {
    Floats weights(1000, 2);
    weights.back() = 5;
    const Model built = ModelBuilder(18)
                            .input("x", DataType::f32, {1})
                            .constant("w", row(weights))
                            .node({"Mul", {"x", "w"}, {"y"}})
                            .output("y")
                            .build();
    const Runtime runtime;
    const bool has_kernels = GENERATE(false, true);
    const std::string bytes = (has_kernels ? precompile(runtime, built, {"cpu"}).model : built).serialize();

    const CompiledModel compiled(runtime, Model::parse_compiled(std::as_bytes(std::span(bytes)), nullptr));
    Context context(compiled);
    context.bind_input("x", row({3}));
    context.run();
    CHECK(floats_of(context.output("y")).front() == 6);
    CHECK(floats_of(context.output("y")).back() == 15);
    CHECK(compiled.statistics().compilations == (has_kernels ? 0 : 1));
    CHECK_THROWS_WITH(built.fixing("x", row({1})).serialize(), ContainsSubstring("cannot be stored"));
}

TEST_CASE("a context runs on lent threads until they are taken back") {
    Context context(CompiledModel(Runtime({.threads = 1}), sum_and_product(), {.devices = "cpu"}));
    std::size_t widest = 0;
    const bp_executor lent{sizeof(bp_executor), &widest, 3,
                           [](void* seen, std::size_t count, bp_task task, void* argument) {
                               *static_cast<std::size_t*>(seen) = count;
                               for (std::size_t index = 0; index < count; ++index) task(argument, index);
                           }};
    const Floats twos(1 << 20, 2);
    for (const bp_executor* executor : {static_cast<const bp_executor*>(nullptr), &lent, {}}) {
        widest = 0;
        context.use_executor(executor);
        CHECK(run_with(context, twos, twos) == Floats(twos.size(), 8));
        CHECK(widest == (executor != nullptr ? 3 : 0));
    }
}

TEST_CASE("unbinding ends the loans of the caller's buffers") {
    Context context(CompiledModel(Runtime(), sum_and_product()));
    const auto buffer = std::make_shared<Floats>(Floats{1, 2});
    for (const char* input : {"a", "b"})
        context.bind_input(input, Tensor::wrap({2}, std::span(*buffer), buffer));
    context.bind_output("result", Tensor::wrap({2}, std::span(*buffer), buffer));
    context.run();
    context.unbind();
    CHECK(*buffer == Floats{2, 8});
    CHECK(buffer.use_count() == 1);
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("'a' has not been given"));
}

TEST_CASE("a forked child may run a context, unless that has had a thread of its own") {
    Context context(CompiledModel(Runtime(), sum_and_product(), {.devices = "cpu"}));
    run_with(context, {1}, {2});
    CHECK(in_a_child([&] { return bp_context_run(context.get(), nullptr); }) == BP_OK);
    context.start();
    context.wait();
    CHECK(in_a_child([&] {
              const bp_code code = bp_context_start(context.get(), nullptr, nullptr, nullptr);
              bp_context_release(context.get());
              return code;
          }) == BP_UNAVAILABLE);
}
