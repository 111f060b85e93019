#include "partition/partition.hpp"

#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/graph/builder.hpp>

namespace backplane::core {
namespace {

using Catch::Matchers::ContainsSubstring;
using Role = Candidate::Role;
using Layout = std::vector<std::string>;

/// Only answers questions. It takes every operation that it is not told to decline or to take in pieces.
struct Picky : CustomHardwareProvider {
    std::set<Op> declined;
    std::set<Op> in_pieces;
    GroupSupport group;

    [[nodiscard]] std::string name() const override { return "picky"; }
    [[nodiscard]] HardwareCapability capability() const override { return {}; }
    [[nodiscard]] Support supports(const Graph&, const Node& node, const CompilationOptions&) const override {
        if (declined.contains(node.op)) return Support::no(concatenate("no ", name_of(node), " unit"));
        return in_pieces.contains(node.op) ? Support::decompose() : Support::native();
    }
    [[nodiscard]] GroupSupport supports_group(const Graph&, const CompilationOptions&) const override {
        return group;
    }
    std::unique_ptr<CustomKernel> compile(const Graph&, const CompilationOptions&, const Services&) override {
        return nullptr;
    }
};

/// An accelerator that was asked for, backed by a host device and the interpreter.
struct Machine {
    Picky npu;
    Picky host;
    Picky interpreter;
    PartitionRequest request{.devices = {{"npu", &npu, Role::wanted, false},
                                         {"host", &host, Role::fallback, true},
                                         {"interpreter", &interpreter, Role::fallback, true, true}}};
    Graph graph;
    GraphBuilder build{graph};
    ValueId x = build.input("x", {DataType::f32, {64, 64}});

    /// Adds a user's node that is named after its operation.
    ValueId node(Op op, std::vector<ValueId> inputs) {
        build.set_origins({origin(op)});
        return op == Op::add ? build.add(inputs[0], inputs[1]) : build.apply(op, std::move(inputs));
    }

    void chain(std::initializer_list<Op> ops) {
        ValueId value = x;
        for (const Op op : ops)
            value = node(op, op == Op::dot ? std::vector{value, value} : std::vector{value});
        graph.outputs = {value};
    }

    static Origin origin(Op op) { return {std::string(info(op).name), "Op"}; }
    [[nodiscard]] Partition divide() const { return partition(graph, request); }

    /// "device: op op ..." for each subgraph.
    [[nodiscard]] Layout layout() const {
        Layout lines;
        for (const Subgraph& subgraph : divide().subgraphs) {
            std::string& line = lines.emplace_back(request.devices[subgraph.device].id + ":");
            for (const Node& each : subgraph.graph.nodes) line += concatenate(' ', name_of(each));
        }
        return lines;
    }
};

TEST_CASE_METHOD(Machine, "a device that takes everything gets one subgraph, even of unconnected parts") {
    const ValueId y = build.input("y", {DataType::f32, {3}});
    graph.outputs = {node(Op::exp, {x}), node(Op::sin, {y})};
    CHECK(layout() == Layout{"npu: exp sin"});
    CHECK_FALSE(divide().seats.at(origin(Op::exp)).is_fallback);
}

TEST_CASE_METHOD(Machine, "a declined node goes to the next device that takes it, with the reasons") {
    npu.declined = host.declined = {Op::sin};
    chain({Op::exp, Op::sin, Op::log});
    CHECK(layout() == Layout{"npu: exp", "interpreter: sin", "npu: log"});
    const Seat seat = divide().seats.at(origin(Op::sin));
    CHECK(seat.is_fallback);
    CHECK(seat.reason == "npu: no sin unit; host: no sin unit");

    SECTION("which is an error without fallback") {
        request.no_fallback = true;
        CHECK_THROWS_WITH(divide(),
                          ContainsSubstring("node 'sin' (Op)") && ContainsSubstring("npu: no sin unit"));
    }
    SECTION("and an error if no device takes it") {
        interpreter.declined = {Op::sin};
        CHECK_THROWS_WITH(divide(), ContainsSubstring("node 'sin' (Op) cannot run on any device"));
    }
}

TEST_CASE_METHOD(Machine, "a second device that was asked for is not a fallback") {
    npu.declined = {Op::sin};
    request.devices[1].role = Role::wanted;
    request.no_fallback = true;
    chain({Op::exp, Op::sin});
    CHECK(layout() == Layout{"npu: exp", "host: sin"});
}

TEST_CASE_METHOD(Machine, "nodes around a declined one are not merged into a cycle") {
    npu.declined = {Op::sin};
    const ValueId first = node(Op::exp, {x});
    const ValueId detour = node(Op::sin, {first});
    graph.outputs = {node(Op::add, {detour, node(Op::log, {first})})};
    CHECK(layout() == Layout{"npu: exp log", "host: sin", "npu: add"});
}

TEST_CASE_METHOD(Machine, "a composite is decomposed only for the device that asks") {
    chain({Op::relu});
    host.in_pieces = {Op::relu};
    CHECK(layout() == Layout{"npu: relu"});

    npu.in_pieces = {Op::relu};
    const Partition divided = divide();
    REQUIRE(divided.subgraphs.size() == 1);
    const Node& last = divided.subgraphs[0].graph.nodes.back();
    CHECK(last.op == Op::max);
    CHECK(last.origins == std::vector{origin(Op::relu)});
}

TEST_CASE_METHOD(Machine, "a composite with a declined piece goes whole to the next device") {
    npu.in_pieces = {Op::sigmoid};
    npu.declined = {Op::exp};
    chain({Op::sin, Op::sigmoid});
    CHECK(layout() == Layout{"npu: sin", "host: sigmoid"});
    CHECK(divide().seats.at(origin(Op::sigmoid)).reason == "npu: even in pieces, no exp unit");
}

TEST_CASE_METHOD(Machine, "constants and iota are duplicated into the subgraphs that read them") {
    npu.declined = {Op::mul};
    const ValueId positions = build.iota({4}, 0);
    const ValueId table = build.constant({DataType::i64, {4}}, make_weight(std::vector<std::byte>(32)));
    graph.outputs = {build.add(positions, table), build.mul(positions, table)};
    CHECK(layout() == Layout{"npu: iota constant add", "host: iota constant mul"});
}

TEST_CASE_METHOD(Machine, "a broadcast is made on the device that reads it") {
    npu.declined = {Op::add};
    const ValueId row = build.input("row", {DataType::f32, {1, 64}});
    graph.outputs = {node(Op::add, {x, row})};
    CHECK(layout() == Layout{"host: broadcast add"});
}

TEST_CASE_METHOD(Machine, "shape arithmetic that the device declines is no fallback") {
    npu.declined = {Op::dim, Op::cast};
    request.no_fallback = true;
    const ValueId y = build.input("y", {DataType::f32, {Dim::symbol("n")}});
    graph.outputs = {build.mul(y, build.cast(build.dim(Dim::symbol("n")), DataType::f32))};
    CHECK(layout() == Layout{"interpreter: dim cast", "npu: reshape broadcast mul"});
}

TEST_CASE_METHOD(Machine, "outputs that are inputs, constants or repeats are left to the host") {
    const ValueId result = node(Op::exp, {x});
    graph.outputs = {x, build.scalar(DataType::f32, 1), result, result};
    const Partition divided = divide();
    REQUIRE(divided.subgraphs.size() == 1);
    CHECK(divided.subgraphs[0].outputs == std::vector{divided.graph.outputs[2]});
}

TEST_CASE_METHOD(Machine, "a device can limit or refuse a group") {
    chain({Op::exp, Op::sin, Op::log, Op::cos, Op::tanh});
    npu.group = {2, "two at most"};
    CHECK(layout() == Layout{"npu: exp sin", "npu: log cos", "npu: tanh"});
    npu.group = {0, "no room"};
    CHECK(layout() == Layout{"host: exp sin log cos tanh"});
    CHECK(divide().seats.at(origin(Op::log)).reason == "npu: no room");
}

TEST_CASE_METHOD(Machine, "an island goes back to the host if copies cost more than it saves") {
    npu.declined = {Op::sin, Op::cos};
    const Layout kept{"host: sin", "npu: relu", "host: cos"};
    chain({Op::sin, Op::relu, Op::cos});
    SECTION("as with an activation") {
        CHECK(layout() == Layout{"host: sin relu cos"});
        CHECK_THAT(divide().seats.at(origin(Op::relu)).reason, ContainsSubstring("cost more"));
    }
    SECTION("also if the host wants it in pieces") {
        host.in_pieces = {Op::relu};
        CHECK(layout().size() == 1);
    }
    SECTION("but not a matrix product") {
        chain({Op::sin, Op::dot, Op::cos});
        CHECK(layout() == Layout{"host: sin", "npu: dot", "host: cos"});
    }
    SECTION("not when it is pinned") {
        request.pins = {{"relu", 0}};
        CHECK(layout() == kept);
    }
    SECTION("also without fallback, if the host was asked for") {
        request.devices[1].role = Role::wanted;
        request.no_fallback = true;
        CHECK(layout() == Layout{"host: sin relu cos"});
    }
    SECTION("and not to the interpreter") {
        host.declined = {Op::relu};
        CHECK(layout() == kept);
    }
}

TEST_CASE_METHOD(Machine, "an island joins its neighbours on a later accelerator") {
    Picky gpu;
    request.devices.insert(request.devices.begin() + 1, {"gpu", &gpu, Role::wanted, false});
    request.no_fallback = true;
    npu.declined = {Op::sin, Op::cos};
    const Layout kept{"gpu: sin", "npu: relu", "gpu: cos"};
    chain({Op::sin, Op::relu, Op::cos});
    SECTION("if that takes it") {
        CHECK(layout() == Layout{"gpu: sin relu cos"});
    }
    SECTION("but not if that declines it") {
        gpu.declined = {Op::relu};
        CHECK(layout() == kept);
    }
    SECTION("or one of its pieces") {
        gpu.in_pieces = {Op::relu};
        gpu.declined = {Op::max};
        CHECK(layout() == kept);
    }
}

TEST_CASE_METHOD(Machine, "a copy between two accelerators counts as two") {
    // The product is worth four hops of a tensor. Its operands and result take three, or else six.
    Picky gpu;
    npu.declined = {Op::sin, Op::cos, Op::exp};
    graph.outputs = {node(Op::exp, {node(Op::dot, {node(Op::sin, {x}), node(Op::cos, {x})})})};
    CHECK(layout() == Layout{"host: sin cos", "npu: dot", "host: exp"});
    request.devices.insert(request.devices.begin() + 1, {"gpu", &gpu, Role::wanted, false});
    CHECK(layout() == Layout{"gpu: sin cos dot exp"});
}

/// Products by weights, for which `npu` has limited room.
struct Cramped : Machine {
    ValueId value = x;

    void add_layer(std::int64_t columns) {
        const TensorType type{DataType::f32, {graph.shape(value).back(), columns}};
        const std::vector<std::byte> bytes(type.element_count().offset() * sizeof(float));
        build.set_origins({{concatenate("layer", graph.nodes.size() / 2), "MatMul"}});
        value = build.apply(Op::dot, {value, build.constant(type, make_weight(bytes))});
        graph.outputs = {value};
    }

    /// One letter for each layer: the first of its device.
    std::string seats_with_room_for(std::uint64_t floats) {
        request.devices[0].memory = "card";
        request.rooms["card"] = {floats * sizeof(float), "it is full"};
        std::string letters;
        for (const auto& seat : divide().seats) letters += request.devices[seat.second.device].id.front();
        return letters;
    }
};

TEST_CASE_METHOD(Cramped, "a device keeps the first layers, with room for what enters and leaves") {
    constexpr std::uint64_t matrix = 4096;
    for (int layer = 0; layer < 5; ++layer) add_layer(64);
    CHECK(seats_with_room_for(7 * matrix) == "nnnnn");
    CHECK(divide().overflows.empty());
    CHECK(seats_with_room_for(5 * matrix) == "nnnhh");
    CHECK(divide().seats.at({"layer4", "MatMul"}).reason == "npu: it is full");
    CHECK(seats_with_room_for((5 * matrix) - 1) == "nnhhh");
    CHECK(seats_with_room_for(0) == "hhhhh");
    request.pins = {{"layer4", 0}};
    CHECK(seats_with_room_for(0) == "hhhhn");
}

TEST_CASE_METHOD(Cramped, "a layer that is too large by itself leaves alone") {
    for (const std::int64_t columns : {512, 512, 64}) add_layer(columns);
    CHECK(seats_with_room_for(200'000) == "nhn");
}

TEST_CASE_METHOD(Cramped, "the cut is made where little crosses it") {
    // The second layer fits too, but its work is worth less than copying its wide result.
    for (const std::int64_t columns : {1, 128, 64, 128, 64}) add_layer(columns);
    CHECK(seats_with_room_for(14'000) == "nhhhh");
}

TEST_CASE_METHOD(Machine, "a pinned node runs on its device or not at all") {
    request.devices[1].role = Role::pinned;
    request.no_fallback = true;
    request.pins = {{"sin", 1}};
    chain({Op::exp, Op::sin});
    CHECK(layout() == Layout{"npu: exp", "host: sin"});
    host.declined = {Op::sin};
    CHECK_THROWS_WITH(divide(), ContainsSubstring("cannot run where it is pinned: host: no sin unit"));
}

TEST_CASE_METHOD(Machine, "the subgraphs of a large random graph read only what is already computed") {
    npu.declined = {Op::sin, Op::cos};
    host.declined = {Op::cos};
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
    std::vector<ValueId> values{x};
    for (int count = 0; count < 1000; ++count) {
        const Op op = std::array{Op::sin, Op::cos, Op::exp, Op::add}[random() % 4];
        const ValueId other = values[random() % values.size()];
        values.push_back(
            node(op, op == Op::add ? std::vector{values.back(), other} : std::vector{values.back()}));
    }
    graph.outputs = {values.back()};

    const Partition divided = divide();
    std::set<ValueId> available{divided.graph.inputs[0]};
    std::size_t nodes = 0;
    for (const Subgraph& subgraph : divided.subgraphs) {
        REQUIRE(
            std::ranges::all_of(subgraph.inputs, [&](ValueId value) { return available.contains(value); }));
        available.insert(subgraph.outputs.begin(), subgraph.outputs.end());
        nodes += subgraph.graph.nodes.size();
    }
    CHECK(available.contains(divided.graph.outputs[0]));
    CHECK(nodes == 1000);
}

}  // namespace
}  // namespace backplane::core
