#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/graph/builder.hpp>

#include "isolation/channel.hpp"
#include "isolation/isolation.hpp"
#include "isolation/shared_weights.hpp"

namespace backplane::core::isolation {
namespace {

std::byte* first_free_byte(SharedHeap& heap) {
    SharedHeap::Block probe = heap.allocate(1);
    std::byte* const address = probe.get();
    probe.reset();
    return address;
}

using Catch::Matchers::ContainsSubstring;

Bytes message_of(const auto&... values) {
    Bytes message;
    Writer(message).write_each(values...);
    return message;
}

/// `x + weight`, for vectors of the weight's length.
Graph sum_with(const std::vector<float>& weight) {
    Graph graph;
    GraphBuilder builder(graph);
    const TensorType type{DataType::f32, {std::ssize(weight)}};
    const ValueId x = builder.input("x", type);
    graph.outputs = {builder.apply(Op::add, {x, builder.constant(type, copy_to_weight(std::span(weight)))})};
    return graph;
}

TEST_CASE("a message that is cut short, or claims too much, is refused") {
    const ProfileSummary summary{.session = "s",
                                 .energy_joules = 2,
                                 .operations = {{.nodes = {"n"}, .vendor_metrics = {{"stalls", 3}}}}};
    const Bytes whole = message_of(summary);
    const auto read = Reader(whole).read<ProfileSummary>();
    CHECK(read.operations.at(0).vendor_metrics.at("stalls") == 3);
    CHECK(read.energy_joules == 2);
    CHECK_FALSE(read.peak_memory_bytes);
    for (std::size_t size = 0; size < whole.size(); ++size) {
        CHECK_THROWS_AS(Reader(std::span(whole).first(size)).read<ProfileSummary>(), MalformedMessage);
    }
    for (const std::size_t count : {std::size_t{2}, SIZE_MAX / 8 + 2, SIZE_MAX}) {
        const Bytes boast = message_of(count, 1.0);
        CHECK_THROWS_AS(Reader(boast).read<std::vector<double>>(), MalformedMessage);
        CHECK_THROWS_AS(Reader(boast).read<std::vector<HardwareDevice>>(), MalformedMessage);
    }
    CHECK_THROWS_AS(Reader(message_of(std::uint8_t{5})).read<DeviceStatus>(), MalformedMessage);
    CHECK_THROWS_AS(Reader(message_of(8)).read<DataType>(), MalformedMessage);
}

TEST_CASE("a mailbox cannot claim more than it holds") {
    const auto mailbox = std::make_unique<Mailbox>();
    mailbox->size = Mailbox::capacity + 1;
    Bytes message;
    CHECK_THROWS_AS(Channel(*mailbox, Side::host).receive(message, [] {}), MalformedMessage);
}

TEST_CASE("blocks of the heap are aligned and apart, and their gaps join again") {
    SharedHeap heap;
    const std::byte* start = first_free_byte(heap);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
    std::map<std::byte*, std::pair<SharedHeap::Block, std::uint64_t>> live;
    for (int step = 0; step < 2000; ++step) {
        const std::uint64_t size = random() % 5000;
        const std::uint64_t alignment = std::uint64_t{1} << (random() % 14);
        SharedHeap::Block block = heap.allocate(size, alignment);
        std::byte* address = block.get();
        REQUIRE(address_of(address) % alignment == 0);
        const auto [place, is_new] = live.try_emplace(address, std::move(block), size);
        REQUIRE(is_new);
        if (place != live.begin())
            REQUIRE(std::prev(place)->first + std::prev(place)->second.second <= address);
        if (std::next(place) != live.end()) REQUIRE(address + size <= std::next(place)->first);
        if (random() % 3 != 0) live.erase(std::next(live.begin(), std::ssize(live) * (step % 10) / 10));
    }
    live.clear();
    CHECK(heap.allocate(32U << 20U).get() == start);
    CHECK_THROWS_WITH(heap.allocate(UINT64_MAX), ContainsSubstring("cannot allocate"));
    CHECK_THROWS_WITH(heap.allocate(1, std::uint64_t{1} << 63U), ContainsSubstring("cannot allocate"));
    CHECK(ftruncate(heap.take_file().get(), 0) != 0);
}

TEST_CASE("a weight is copied once, and stays as long as the server holds it") {
    SharedHeap heap;
    std::byte* start = first_free_byte(heap);
    SharedWeights weights(heap);
    const Graph graph = sum_with({1, 2});
    CHECK(weights.lend(graph).weights == std::vector{address_of(start)});
    CHECK(weights.lend(graph).weights == std::vector{address_of(start)});
    auto& header = *static_cast<WeightHeader*>(static_cast<void*>(start));
    --header.loans;
    weights.trim();
    CHECK(heap.allocate(1).get() != start);
    --header.loans;
    weights.trim();
    CHECK(heap.allocate(1).get() == start);
}

const Manifest sim{.name = "sim", .library = BACKPLANE_STAND_INS "/sim/backplane_sim.so"};

TEST_CASE("streams, events, saved kernels, settings and profiles work across the boundary") {
    const LoadedPlugin plugin = load_in_child(sim, {KERNEL_SERVER});
    CHECK(plugin.version == "1.2.3");
    CHECK(plugin.discovery->device_details(3).pci_address == "0000:a3:00.0");
    CHECK(plugin.discovery->is_available(3));
    const auto provider = plugin.discovery->create_provider(0);
    provider->initialize();
    {
        // So large that its pages would be wiped if the host freed it too early.
        const Graph graph = sum_with(std::vector<float>(100'000, 2));
        const Bytes saved = provider->compile(graph, {}, {})->serialize();
        const auto kernel = provider->deserialize(saved, graph, {}, {});
        CHECK_THROWS_WITH(provider->deserialize(Bytes(100'000), graph, {}, {}), "not a sim kernel");

        DeviceMemory& memory = provider->memory();
        std::vector<float> values(100'000, 5);
        const std::array inputs{memory.allocate(400'000, 256)};
        std::array outputs{memory.allocate(400'000, 256)};
        const auto first = provider->create_stream();
        const auto second = provider->create_stream();
        provider->profiler()->start("all");
        memory.copy_to_device(std::as_bytes(std::span(values)), inputs[0], first.get());
        kernel->execute({.inputs = inputs, .outputs = outputs, .stream = first.get()});
        const auto event = first->record();
        second->wait_for(*event);
        memory.copy_between(outputs[0], inputs[0], second.get());
        memory.copy_from_device(inputs[0], std::as_writable_bytes(std::span(values)), second.get());
        second->synchronize();
        CHECK(values == std::vector<float>(100'000, 7));
        CHECK(event->is_done());
        CHECK(provider->profiler()->summary("all").operations.at(0).calls == 1);
        CHECK(memory.info().allocated_bytes == 800'000);
        memory.free(inputs[0]);
        memory.free(outputs[0]);
        CHECK(memory.info().allocated_bytes == 0);
        provider->set_setting("fail", "1");
        CHECK(provider->settings() == Settings{{"fail", "1"}});
    }
    provider->shutdown();
    CHECK_FALSE(plugin.is_lost());
}

TEST_CASE("a server that is missing, or is another program, is an error") {
    CHECK_THROWS_WITH(load_in_child(sim, {BACKPLANE_STAND_INS "/absent"}),
                      ContainsSubstring("Install Backplane again"));
    CHECK_THROWS_WITH(load_in_child(sim, {"/bin/false"}), ContainsSubstring("exited with status 1"));
}

}  // namespace
}  // namespace backplane::core::isolation
