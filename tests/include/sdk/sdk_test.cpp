#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <backplane/c_options.hpp>
#include <backplane/graph/flat_reader.hpp>
#include <backplane/graph/flat_writer.hpp>
#include <backplane/record_fields.hpp>
#include <backplane/sdk/arena.hpp>
#include <backplane/sdk/host_memory.hpp>

using namespace backplane;

namespace {

/// Uses every section of the flat form.
Graph rich_graph() {
    const Dim n = Dim::symbol("n");
    const Dim half(Dim::Atom{Dim::Atom::Kind::floor_div, "", n - 8, 2});
    Graph body;
    body.inputs = body.outputs = {body.add_value({DataType::i64, {Dim::symbol("a")}})};
    Graph graph;
    graph.inputs = {graph.add_value({DataType::f32, {half * n * 3 + 100}}, "x")};
    const ValueId constant = graph.add_value({DataType::i8, {2}});
    graph.values[constant].quantization = {make_weight(std::vector<std::byte>(4)), nullptr, 0, 2};
    graph.outputs = {graph.add_value({DataType::f32, {n}})};
    graph.nodes.push_back(
        {.op = Op::constant, .outputs = {constant}, .weight = make_weight(std::vector<std::byte>(2))});
    graph.nodes.push_back({.other_name = "vendor.loop",
                           .inputs = {0, constant},
                           .outputs = graph.outputs,
                           .attributes = {{"i", std::int64_t{-4}},
                                          {"r", 0.5},
                                          {"t", "text"},
                                          {"is", Integers{1, 2}},
                                          {"rs", std::vector{1.5}},
                                          {"d", Shape{n, 7}}},
                           .regions = {body},
                           .origins = {{"loop_1", "Loop"}}});
    graph.requirements = {n - 1};
    return graph;
}

}  // namespace

TEST_CASE("a graph survives the flat form, and its weights are not copied") {
    const Graph graph = rich_graph();
    const Graph read = read_flat_graph(*FlatGraph(graph).get());
    CHECK((read.type(0) == graph.type(0) && read.requirements == graph.requirements));
    CHECK(read.values[1].quantization->block_size == 2);
    CHECK(read.nodes[0].weight->bytes().data() == graph.nodes[0].weight->bytes().data());
    CHECK((read.nodes[1].op == Op::other && read.nodes[1].other_name == "vendor.loop"));
    CHECK((read.nodes[1].attributes == graph.nodes[1].attributes &&
           read.nodes[1].origins == graph.nodes[1].origins));
    CHECK((read.nodes[1].regions.at(0).shape(0) == Shape{Dim::symbol("a")}));
    CHECK(std::ranges::equal(FlatGraph(read).bytes(), FlatGraph(rich_graph()).bytes()));
}

TEST_CASE("a weight lasts as long as a graph that was read holds it") {
    Graph graph = rich_graph();
    const std::weak_ptr<const WeightStorage> watched = graph.nodes[0].weight;
    Graph read = read_flat_graph(*FlatGraph(graph).get());
    graph = {};
    CHECK_FALSE(watched.expired());
    read = {};
    CHECK(watched.expired());
}

TEST_CASE("the C helpers evaluate a dimension, rounding down") {
    const FlatGraph flat(rich_graph());
    const std::array<std::int64_t, 2> a_and_n{0, 5};
    const std::uint32_t dimension = bp_flat_index(flat.get(), bp_flat_value_at(flat.get(), 0)->shape, 0);
    CHECK(bp_flat_evaluate(flat.get(), dimension, a_and_n.data()) == (-2 * 5 * 3) + 100);
    CHECK(bp_flat_find_attribute(flat.get(), bp_flat_node_at(flat.get(), 1), "r")->kind ==
          BP_FLAT_ATTRIBUTE_REAL);
}

TEST_CASE("a damaged flat graph is refused or read, and throws nothing but Error") {
    const FlatGraph flat(rich_graph());
    const auto is_refused = [&](std::span<const std::byte> bytes) {
        try {
            return read_flat_graph(bytes, flat.weights()).nodes.size() > 2;
        } catch (const Error&) {
            return true;
        }
    };
    for (std::size_t i = 0; i < flat.bytes().size(); ++i) {
        CHECK(is_refused(flat.bytes().first(i)));
        std::vector<std::byte> bytes(flat.bytes().begin(), flat.bytes().end());
        bytes[i] ^= i % 8 == 0 ? std::byte{1} : std::byte{0xff};
        CHECK((is_refused(bytes) || i >= offsetof(bp_flat_header, section_count)));
    }
    CHECK_THROWS_AS(read_flat_graph(flat.bytes(), {}), Error);
}

TEST_CASE("a record keeps absent figures absent, and tolerates a newer peer") {
    RecordReader reader;
    const bp_record_writer& writer = *reader.writer();
    write_record(
        writer, HardwareDevice{.index = 3, .capability = {.data_types = {DataType::bf16}, .peak_tops = 1.5}});
    write_field(writer, "added_later", std::vector{1, 2});
    write_field(writer, "status", "melting");
    const auto device = reader.as<HardwareDevice>();
    CHECK((device.index == 3 && device.capability.peak_tops == 1.5 && !device.capability.memory_bytes));
    CHECK((device.capability.data_types == std::vector{DataType::bf16}));
    CHECK((device.status == DeviceStatus::offline));
    write_field(writer, "index", -1);
    CHECK_THROWS_AS(reader.as<HardwareDevice>(), Error);
}

TEST_CASE("options that an older peer lacks have their defaults") {
    const CompilationOptions options{
        .optimization_level = 1, .flags = {"-x"}, .provider_options = {{"k", "v"}}};
    const COptions converted(options);
    CHECK((from_c(converted.get()).provider_options == options.provider_options));
    bp_compilation_options older = *converted.get();
    older.struct_size = offsetof(bp_compilation_options, flags);
    CHECK((from_c(&older).optimization_level == 1 && from_c(&older).flags.empty()));
}

TEST_CASE("buffers share an arena only when their lifetimes are apart") {
    CHECK(plan_arena(std::vector<Lifetime>{{100, 0, 1}, {100, 1, 2}, {100, 2, 3}}, 64).size == 256);
    // Thousands are placed in another way.
    const std::size_t count = GENERATE(60, 5000);
    std::vector<Lifetime> buffers;
    buffers.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
        buffers.push_back({1 + (i * 7919 % 1000), i * 7 % (count / 3), (i * 7 % (count / 3)) + (i % 5)});
    const ArenaPlan plan = plan_arena(buffers, 64);
    CHECK(plan.size < 20 * 1024);
    for (std::size_t i = 0; i < buffers.size(); ++i) {
        CHECK((plan.offsets[i] % 64 == 0 && plan.offsets[i] + buffers[i].size <= plan.size));
        for (std::size_t j = 0; j < i; ++j) {
            if (buffers[i].last < buffers[j].first || buffers[j].last < buffers[i].first) continue;
            CHECK((plan.offsets[i] + buffers[i].size <= plan.offsets[j] ||
                   plan.offsets[j] + buffers[j].size <= plan.offsets[i]));
        }
    }
}

TEST_CASE("host memory is aligned, counted and refuses what cannot fit") {
    HostMemory memory;
    const DeviceBuffer buffer = memory.allocate(10, 4096);
    CHECK(std::bit_cast<std::uintptr_t>(buffer.handle) % 4096 == 0);
    CHECK_THROWS_AS(memory.copy_to_device(std::vector<std::byte>(11), buffer, nullptr), Error);
    CHECK_THROWS_AS(memory.allocate(UINT64_MAX, 8), Error);
    memory.free(buffer);
    CHECK((memory.info().allocated_bytes == 0U && memory.info().peak_allocated_bytes == 10U));
}
