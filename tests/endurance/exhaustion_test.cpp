#include <fstream>
#include <set>

#include "endurance/heap.hpp"
#include "endurance/models.hpp"
#include "temporary_folder.hpp"

namespace backplane::testing {
namespace {

/// It returns whether its result is right, and makes no assertion: those allocate.
using Work = std::function<bool()>;

struct Trial {
    std::int64_t stride = 1;
    /// The most that a failure may keep for good. A library that is built without exceptions cannot clean up.
    std::int64_t leak = 0;
};

/// Empty if the work was right, or has failed for a lack of memory.
std::string fault_of(const Work& work, std::int64_t successes, Shortage::Length length) try {
    const Shortage shortage(successes, length);
    return work() ? "" : "wrong";
} catch (const std::bad_alloc&) {
    return "";
} catch (const Error& error) {
    const bool tells_the_cause = error.code() == ErrorCode::out_of_memory ||
                                 // The system's own calls fail too.
                                 (error.code() != ErrorCode::internal &&
                                  std::string_view(error.what()).find("memory") != std::string_view::npos);
    return tells_the_cause ? "" : error.what();
}

/// Has each allocation of some work fail in turn. `set_up` gives the work afresh, with all that it holds,
/// which must still be good for it after the failure.
void fail_each_allocation(const std::function<Work()>& set_up, Trial trial = {}) {
    const auto length = GENERATE(Shortage::Length::once, Shortage::Length::lasting);
    // Libraries load, and keep some things, the first time.
    for (int round = 0; round < 2; ++round) REQUIRE(set_up()());
    std::int64_t successes = 0;
    bool has_struck = true;
    const auto bytes_kept = [&] {
        const std::int64_t before = heap_bytes();
        {
            const Work work = set_up();
            const std::string fault = fault_of(work, successes, length);
            has_struck = Shortage::has_struck();
            if (!fault.empty()) FAIL("with allocation " << successes << " failing: " << fault);
            if (!work()) FAIL("wrong after allocation " << successes << " had failed");
        }
        return heap_bytes() - before;
    };
    while (has_struck) {
        // The runtime libraries keep a few blocks for threads and for a plugin's first exception. A leak
        // repeats.
        const std::int64_t leaked = bytes_kept() <= trial.leak ? 0 : std::min(bytes_kept(), bytes_kept());
        if (leaked > trial.leak) FAIL(leaked << " bytes leak when allocation " << successes << " fails");
        successes += trial.stride;
    }
    CHECK(successes > 2 * trial.stride);
}

/// For work with too many allocations to try each in every run of the tests.
std::int64_t stride_unless_told(std::int64_t usual) {
    const char* stride = std::getenv("TEST_ALLOCATION_STRIDE");
    return stride != nullptr ? std::stoi(stride) : usual;
}

RuntimeOptions with_sim() {
    return {.plugin_paths = {BACKPLANE_STAND_INS "/sim"},
            .denied = {"cpu", "cuda", "hip", "level_zero", "tpu", "vulkan", "wasm"},
            .threads = 2};
}

const Floats x{1, 2, -3, 4};

TEST_CASE("out of memory: starting a runtime and a device") {
    const TemporaryFolder folder;
    RuntimeOptions options = with_sim();
    options.settings_file = folder.path / "settings.json";
    std::ofstream(options.settings_file) << R"({"deny": ["sim:3"], "memory_cap_mb": {"sim:1": 5}})";
    fail_each_allocation(
        [&] { return [&] { return Runtime(options).open("sim:1").memory_info().cap_bytes == 5'000'000; }; });
}

TEST_CASE("out of memory: reading, building and saving models and tensors") {
    const TemporaryFolder folder;
    fail_each_allocation([&] {
        return [&] {
            sum_and_product().save(folder.path / "model.bpc");
            for (const char* name : {"x.npy", "x.npz", "x.pb"}) {
                row(x).save(folder.path / name);
                if (floats_of(Tensor::load(folder.path / name)) != x) return false;
            }
            return Model::load_compiled(folder.path / "model.bpc").outputs().at(1).name == "result";
        };
    });
}

TEST_CASE("out of memory: compiling and running over two devices") {
    const Runtime runtime(with_sim());
    const Model model = layer(1);
    const std::string devices = GENERATE("sim:0,reference", "sim:1,reference", "sim:2,reference");
    fail_each_allocation(
        [&] {
            return [&] {
                const CompiledModel compiled(runtime, model, {.devices = devices});
                Context context(compiled);
                return run_layer(context, x) == layer_of(x, 1) && compiled.explain().nodes.size() == 3;
            };
        },
        {.stride = devices.starts_with("sim:0") ? 1 : 7});
}

TEST_CASE("out of memory: lowering each of ONNX's operators") {
    const Runtime runtime(with_sim());
    int lowered = 0;
    const std::filesystem::directory_iterator folder(OPERATOR_MODELS);
    for (const auto& file : std::set<std::filesystem::path>(begin(folder), end(folder))) {
        Work work = [&] {
            return !CompiledModel(runtime, Model::load(file), {.devices = "reference"})
                        .explain()
                        .nodes.empty();
        };
        try {
            work();
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported) throw;
            continue;
        }
        // A sanitizer has time for a few only.
        if (++lowered % 24 != 0 && sanitizer_owns_heap) continue;
        INFO(file);
        fail_each_allocation([&] { return work; }, {.stride = stride_unless_told(61)});
    }
    CHECK(lowered > 150);
}

TEST_CASE("out of memory: a run that has to lower, compile and keep state") {
    const Runtime runtime(with_sim());
    const Model model =
        model_from(R"(g (float[2] x, float[2] total) => (float[k] y, float[2] next) <int64[1] zero = {0}> {
        next = Add(total, x)  places = NonZero(x)  picked = Gather(x, places)  y = Squeeze(picked, zero) })")
            .carrying({{"next", "total"}});
    fail_each_allocation([&] {
        auto context = std::make_shared<Context>(CompiledModel(runtime, model, {.devices = "reference"}));
        context->bind_input("total", row({0, 0}));
        context->bind_input("x", row({0, 5}));
        return [context, runs = 0.0F]() mutable {
            context->run();
            ++runs;
            return floats_of(context->output("y")) == Floats{5} &&
                   floats_of(context->output("next")) == Floats{0, 5 * runs};
        };
    });
}

TEST_CASE("out of memory: a profile") {
    const Runtime runtime(with_sim());
    Context context(CompiledModel(runtime, sum_and_product(), {.devices = "sim"}));
    fail_each_allocation([&] {
        return [&] {
            runtime.reset_profiles();
            runtime.start_profile("one");
            const bool is_right = run_with(context, {1}, {2}) == Floats{3};
            runtime.stop_profile("one");
            const bool has_trace = runtime.render_profile("one", ProfileFormat::trace).starts_with('{');
            runtime.reset_profiles();
            return is_right && has_trace;
        };
    });
}

TEST_CASE("out of memory: the first run on the processor") {
    const CompiledModel compiled(Runtime({.threads = 2}), layer(1), {.devices = "cpu"});
    fail_each_allocation([&] {
        return [context = std::make_shared<Context>(compiled)] {
            return run_layer(*context, x) == layer_of(x, 1);
        };
    });
}

TEST_CASE("out of memory: compiling for the processor, and restoring from the cache") {
    const TemporaryFolder folder;
    const bool is_cached = GENERATE(false, true);
    const Runtime runtime(
        {.cache_folder = folder.path, .threads = 1, .cache_limit_mb = is_cached ? 10U : 0U});
    const Model model = layer(1);
    const ExpectedLeaks of_llvm;
    fail_each_allocation(
        [&] {
            return [&] {
                Context context(CompiledModel(runtime, model, {.devices = "cpu"}));
                return run_layer(context, x) == layer_of(x, 1);
            };
        },
        {.stride = stride_unless_told(is_cached ? 11 : 499), .leak = 8'000'000});
}

TEST_CASE("out of memory: the host of an isolated device") {
    RuntimeOptions options = with_sim();
    options.isolation = Isolation::full;
    const Runtime runtime(options);
    fail_each_allocation(
        [&] {
            return [&] {
                Context context(CompiledModel(runtime, sum_and_product(), {.devices = "sim"}));
                return run_with(context, {1, 2}, {3, 4}) == Floats{4, 12};
            };
        },
        {.stride = 5});
}

}  // namespace
}  // namespace backplane::testing
