#include <cstdlib>
#include <fstream>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "plugins/connection.hpp"
#include "plugins/registry.hpp"

using namespace backplane;
using namespace backplane::core;
using Catch::Matchers::ContainsSubstring;
#include "temporary_folder.hpp"

namespace {

using Path = std::filesystem::path;
using Names = std::vector<std::string>;

const Path stand_ins = BACKPLANE_STAND_INS;
const Path c_example = BACKPLANE_C_EXAMPLE;

struct Folder : testing::TemporaryFolder {
    void write(const char* name, std::string_view text) const { std::ofstream(path / name) << text; }
};

struct Listed final : HardwareDiscovery {
    std::vector<HardwareDevice> discover_devices() override {
        if (devices.empty()) throw std::runtime_error("the driver broke");
        return devices;
    }
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t) override {
        fail(ErrorCode::unavailable, "no firmware");
    }

    std::vector<HardwareDevice> devices;
};

Graph sum_graph() {
    Graph graph;
    for (int i = 0; i < 3; ++i) graph.add_value({DataType::f32, {Dim::symbol("n")}});
    graph.inputs = {0, 1};
    graph.outputs = {2};
    graph.nodes.push_back({.op = Op::add, .inputs = {0, 1}, .outputs = {2}});
    return graph;
}

/// Queues {1, 2} + {1, 2} into `result`, and calls `wait` before freeing the buffers.
void run_sum(CustomHardwareProvider& provider, CustomKernel& kernel, Stream* stream, std::span<float> result,
             const std::function<void()>& wait) {
    const std::array numbers{1.F, 2.F};
    const std::array<std::int64_t, 1> symbols{2};
    DeviceMemory& memory = provider.memory();
    const DeviceBuffer input = memory.allocate(8, 64);
    std::array outputs{memory.allocate(8, 64)};
    memory.copy_to_device(std::as_bytes(std::span(numbers)), input, stream);
    kernel.execute(
        {.symbols = symbols, .inputs = std::array{input, input}, .outputs = outputs, .stream = stream});
    memory.copy_from_device(outputs[0], std::as_writable_bytes(result), stream);
    wait();
    memory.free(input);
    memory.free(outputs[0]);
}

}  // namespace

TEST_CASE("each faulty plugin is reported with its reason and hides no other") {
    const Folder folder;
    folder.write("broken.json", "{");
    folder.write("gone.json", R"({"name": "gone", "version": "1", "library": "gone.so"})");
    folder.write("cut.json", R"({"name": "cut", "version": "1", "library": "cut.so"})");
    std::filesystem::copy(c_example / "backplane_c_example.so", folder.path / "cut.so");
    std::filesystem::resize_file(folder.path / "cut.so", 1000);
    Registry registry({{folder.path, stand_ins / "faulty", stand_ins / "sim"}}, {},
                      {{"throws", std::make_shared<Listed>()}});
    const Settings reasons{{"broken", "not valid JSON"},
                           {"gone", "was not found"},
                           {"cut", "truncated"},
                           {"incomplete", "lacks a required entry"},
                           {"missing_library", "libabsent_driver.so"},
                           {"no_plugin", "not a Backplane plugin"},
                           {"too_new", "needs version 99"},
                           {"throws", "the driver broke"}};
    for (const auto& [name, reason] : reasons)
        CHECK_THROWS_WITH(registry.find(name), ContainsSubstring(reason));
    CHECK(registry.unavailable().size() == reasons.size());
    CHECK(registry.devices().size() == 4);
    CHECK(registry.plugins().at(0).description == "A \"simulated\" accelerator");
}

TEST_CASE("a device is named by plugin, index, UUID or PCI address, unless it is denied") {
    const Folder later;
    later.write("sim.json", R"({"name": "sim", "version": "1", "library": "shadowed.so"})");
    Registry registry({{stand_ins / "sim", later.path, c_example}, {"sim:0", "c_example"}}, {});
    CHECK(registry.find("sim").id == "sim:1");
    CHECK(registry.find("5151ABCD-0000-0000-0000-000000000002").id == "sim:2");
    CHECK(registry.find("a3:00.0").id == "sim:3");
    CHECK(registry.resolve("sim:3, sim, sim:1").size() == 2);
    CHECK_THROWS_WITH(registry.find("sim:0"), ContainsSubstring("deny list"));
    CHECK_THROWS_WITH(registry.find("c_example"), ContainsSubstring("deny list"));
    CHECK_THROWS_WITH(registry.find("nope"), ContainsSubstring("sim:1, sim:2, sim:3"));
    CHECK_THROWS_WITH(registry.resolve("auto"), ContainsSubstring("no real hardware"));
}

TEST_CASE("auto prefers discrete, native, then integrated devices, then the CPU") {
    const auto listed = std::make_shared<Listed>();
    listed->devices = {
        {.index = 0, .type = DeviceType::cpu},     {.index = 1, .integrated = true},
        {.index = 2, .native_api = false},         {.index = 3},
        {.index = 4, .free_memory_bytes = 9},      {.index = 5, .realization = Realization::software},
        {.index = 6, .status = DeviceStatus::busy}};
    Registry registry({}, {}, {{"d", listed}});
    Names ids;
    for (const HardwareDevice& device : registry.resolve("", 10)) ids.push_back(device.id);
    CHECK(ids == Names{"d:3", "d:2", "d:1", "d:0"});
    CHECK_THROWS_WITH(registry.open(registry.find("d")), "device 'd:3' cannot start: no firmware");
}

TEST_CASE(
    "auto orders the devices that were measured by their roofs, and leaves the others in their places") {
    const auto listed = std::make_shared<Listed>();
    listed->devices = {{.index = 0, .type = DeviceType::cpu}, {.index = 1, .integrated = true}, {.index = 2}};
    Registry registry({}, {}, {{"d", listed}});
    registry.roofs().remember(registry.find("d:0"), {.gflops = 900, .gb_per_s = 80});
    registry.roofs().remember(registry.find("d:2"), {.gflops = 400, .gb_per_s = 30});
    Names ids;
    for (const HardwareDevice& device : registry.resolve("", 10)) ids.push_back(device.id);
    CHECK(ids == Names{"d:0", "d:1", "d:2"});
}

TEST_CASE("a provider is shared, and shuts down after its last user") {
    Names log;
    const Logger logger(LogLevel::debug, [&](LogLevel, std::string_view line) { log.emplace_back(line); });
    auto registry = std::make_unique<Registry>(HostSettings{{stand_ins / "sim"}}, logger);
    const HardwareDevice device = registry->find("sim");
    log.clear();
    auto provider = registry->open(device);
    CHECK(registry->open(device) == provider);
    registry.reset();
    CHECK(log == Names{"sim: initialize 0"});
    provider.reset();
    CHECK(log == Names{"sim: initialize 0", "sim: shutdown 0"});
}

TEST_CASE("a plugin in plain C runs, and gets the defaults for all that it leaves out") {
    Registry registry({{c_example}}, {});
    const auto provider = registry.open(registry.find("c_example"));
    Graph graph = sum_graph();
    const auto kernel = provider->compile(graph, {}, {});
    std::array<float, 2> result{};
    run_sum(*provider, *kernel, nullptr, result, [] {});
    CHECK((result == std::array{2.F, 4.F}));
    CHECK(provider->name() == "c_example");
    CHECK((!provider->create_stream() && provider->profiler() == nullptr && !kernel->statistics()));
    CHECK((provider->supports_each(graph, {}).at(0).kind == Support::Kind::native));
    graph.nodes[0].op = Op::mul;
    CHECK(provider->supports_each(graph, {}).at(0).reason == "c_example does not take this mul");
}

TEST_CASE("streams, profiles, saved kernels, failures and cancellation cross the ABI") {
    Registry registry({{stand_ins / "sim"}}, {});
    const auto provider = registry.open(registry.find("sim"));
    const auto kernel =
        provider->deserialize(provider->compile(sum_graph(), {}, {})->serialize(), sum_graph(), {}, {});
    const auto stream = provider->create_stream();
    std::array<float, 2> result{};
    provider->profiler()->start("all");
    run_sum(*provider, *kernel, stream.get(), result, [&] {
        const auto event = stream->record();
        CHECK((result[0] == 0 && !event->is_done()));
        event->wait();
    });
    CHECK((result == std::array{2.F, 4.F}));
    CHECK(provider->profiler()->summary("all").operations.at(0).calls == 1);

    provider->set_setting("fail", "1");
    run_sum(*provider, *kernel, stream.get(), result,
            [&] { CHECK_THROWS_WITH(stream->synchronize(), "sim was told to fail"); });
    const bp_cancellation always{sizeof(bp_cancellation), nullptr, [](void*) { return 1; }};
    CHECK_THROWS_WITH(provider->compile(sum_graph(), {}, {Executor(), Cancellation(&always)}),
                      "the work was cancelled");
}

TEST_CASE("the caller comes before variables, and they before the settings file") {
    const Folder folder;
    folder.write("s.json",
                 "\xEF\xBB\xBF{\r\n\"plugin_paths\": [\"p\"], \"log_level\": \"debug\", \"cache_folder\": "
                 "\"/f\"}\r\n");
    Settings variables{{"BACKPLANE_PLUGIN_PATH", ":.:relative:/b"},
                       {"BACKPLANE_CACHE_DIR", "/v"},
                       {"BACKPLANE_SETTINGS", folder.path / "s.json"}};
    const auto resolve = [&](const RequestedSettings& caller) {
        return resolve_settings(caller, [&](const char* name) { return variables[name]; });
    };
    const HostSettings settings = resolve({.plugin_paths = {"/a"}});
    CHECK((settings.plugin_paths == std::vector<Path>{"/a", "/b", folder.path / "p"}));
    CHECK((settings.cache_folder == "/v" && settings.log_level == LogLevel::debug));
    CHECK((resolve({.cache_folder = "/c"}).cache_folder == "/c"));

    folder.write("s.json", R"({"plugin_path": []})");
    CHECK_THROWS_WITH(resolve({}), ContainsSubstring("'plugin_path' is not a known key"));
    folder.write("s.json", R"({"deny": "sim"})");
    CHECK_THROWS_WITH(resolve({}), ContainsSubstring("'deny' must be a list"));
}

TEST_CASE("a plugin's tables may be smaller or larger than the host's") {
    static constexpr auto succeed = [](auto...) -> bp_code { return BP_OK; };
    static const bp_discovery_table discovery{
        .struct_size = sizeof(bp_discovery_table), .discover_devices = succeed, .create_provider = succeed};
    static const bp_provider_table smaller{.struct_size = offsetof(bp_provider_table, initialize),
                                           .supports = succeed,
                                           .compile = succeed,
                                           .initialize = succeed};
    static const std::array<bp_kernel_table, 2> larger{
        {{.struct_size = 2 * sizeof(bp_kernel_table), .execute = succeed}}};
    static const bp_plugin tables{
        offsetof(bp_plugin, memory), 1, "sized", "1", &discovery, &smaller, larger.data()};
    const Connection connection(
        [](const bp_host* host, const bp_plugin** plugin, const bp_sink*) -> bp_code {
            *plugin = &tables;
            return bp_common_abi_version(host, 1, 7) == 1 ? BP_OK : BP_INCOMPATIBLE_VERSION;
        },
        {});
    CHECK(connection.provider.initialize == nullptr);
    CHECK(connection.kernel.execute == larger[0].execute);
}
