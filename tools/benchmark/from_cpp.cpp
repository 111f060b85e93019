// from_cpp ONNXRUNTIME_LIBRARY CASE THREADS  times a small model with one input and one output in Backplane
// and in ONNX Runtime, without Python's overhead. Both write to an output that they are given.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iostream>

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <backplane/backplane.hpp>

namespace {

using namespace backplane;
using Path = std::filesystem::path;

constexpr int rounds = 51;
constexpr int runs_per_round = 2000;

/// Its objects last as long as the process.
class OnnxRuntime {
public:
    OnnxRuntime(const Path& library, const Path& model, int threads) {
        void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
        void* entry = handle != nullptr ? dlsym(handle, "OrtGetApiBase") : nullptr;
        if (entry == nullptr) fail(ErrorCode::not_found, library, " is not ONNX Runtime's library");
        api_ = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(ORT_API_VERSION);
        OrtEnv* environment = nullptr;
        check(api_->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "benchmark", &environment));
        check(api_->DisableTelemetryEvents(environment));
        OrtSessionOptions* options = nullptr;
        check(api_->CreateSessionOptions(&options));
        check(api_->SetIntraOpNumThreads(options, threads));
        check(api_->CreateSession(environment, model.c_str(), options, &session_));
    }

    [[nodiscard]] OrtValue* wrap(std::vector<float>& elements, const Sizes& shape) const {
        OrtMemoryInfo* memory = nullptr;
        check(api_->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
        OrtValue* value = nullptr;
        check(api_->CreateTensorWithDataAsOrtValue(memory, elements.data(), elements.size() * sizeof(float),
                                                   shape.data(), shape.size(),
                                                   ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
        return value;
    }

    void run(const char* input_name, const OrtValue* input, const char* output_name, OrtValue* output) const {
        check(api_->Run(session_, nullptr, &input_name, &input, 1, &output_name, 1, &output));
    }

private:
    void check(const OrtStatus* status) const {
        if (status != nullptr) fail(ErrorCode::internal, "ONNX Runtime: ", api_->GetErrorMessage(status));
    }

    const OrtApi* api_;
    OrtSession* session_ = nullptr;
};

struct Contestant {
    std::string name;
    std::vector<float> result;
    std::function<void()> run = {};
    std::vector<double> microseconds = {};

    void take_turn() {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < runs_per_round; ++i) run();
        const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        microseconds.push_back(time.count() / runs_per_round);
    }
};

double relative_error(std::span<const float> actual, std::span<const float> expected) {
    float difference = 0;
    float largest = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        if (std::isnan(actual[i])) return 1;
        difference = std::max(difference, std::abs(actual[i] - expected[i]));
        largest = std::max(largest, std::abs(expected[i]));
    }
    return difference / largest;
}

void compare(const Path& library, const Path& folder, int threads) {
    const Tensor input = Tensor::load(folder / "test_data_set_0/input_0.pb");
    const Tensor expected = Tensor::load(folder / "test_data_set_0/output_0.pb");
    const std::string input_name = input.name();
    const std::string output_name = expected.name();
    std::vector<float> given(input.elements<float>().begin(), input.elements<float>().end());
    const std::vector<float> zeros(expected.elements<float>().size());
    std::array contestants{Contestant{"Backplane", zeros}, Contestant{"ONNX Runtime", zeros}};

    RuntimeOptions options;
    options.threads = threads;
    options.no_cache = true;
    Context context(CompiledModel(Runtime(options), Model::load(folder / "model.onnx"), {.devices = "cpu"}));
    context.bind_input(input_name, input);
    context.bind_output(output_name, Tensor::wrap(expected.shape(), std::span(contestants[0].result)));
    contestants[0].run = [&] { context.run(); };

    const OnnxRuntime peer(library, folder / "model.onnx", threads);
    const OrtValue* peers_input = peer.wrap(given, input.shape());
    OrtValue* peers_output = peer.wrap(contestants[1].result, expected.shape());
    contestants[1].run = [&] {
        peer.run(input_name.c_str(), peers_input, output_name.c_str(), peers_output);
    };

    for (int round = 0; round < rounds; ++round) std::ranges::for_each(contestants, &Contestant::take_turn);
    for (char before = '{'; Contestant& one : contestants) {
        std::ranges::sort(one.microseconds);
        std::cout << std::exchange(before, ',') << '"' << one.name << R"(": {"median_us": )"
                  << one.microseconds[rounds / 2] << R"(, "error": )"
                  << relative_error(one.result, expected.elements<float>()) << '}';
    }
    std::cout << "}\n";
}

}  // namespace

int main(int count, char** words) try {
    if (count != 4) fail(ErrorCode::invalid_argument, "usage: from_cpp ONNXRUNTIME_LIBRARY CASE THREADS");
    compare(words[1], words[2], std::stoi(words[3]));
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
