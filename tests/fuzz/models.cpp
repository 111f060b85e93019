// ONNX files are read, compiled and run on awkward tensors: neither a model nor its inputs are trusted.

#include <backplane/backplane.hpp>

#include "fuzz/mutation.hpp"

namespace backplane::fuzz {
namespace {

constexpr std::uint64_t memory_cap = 8 << 20;
constexpr double most_input_elements = 1 << 14;

template <typename T>
void fill(const Tensor& tensor, const auto& next) {
    for (T& element : tensor.elements<T>()) element = static_cast<T>(next());
}

Tensor awkward_tensor(const Port& port, std::map<std::string, std::int64_t>& symbols, Random& random) {
    Sizes shape;
    double elements = 1;
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>(random() % 4))) {
        const auto small = static_cast<std::int64_t>(random() % 4);
        shape.push_back(dimension.size.value_or(symbols.try_emplace(dimension.symbol, small).first->second));
        elements *= static_cast<double>(shape.back());
    }
    if (elements > most_input_elements) fail(ErrorCode::out_of_memory, "the input is too large to try");
    const Tensor tensor = Tensor::allocate(port.element.value_or(DataType::f32), shape);
    const DataType element = tensor.element();
    for (std::byte& byte : tensor.bytes())
        byte = static_cast<std::byte>(random() % (element == DataType::boolean ? 2 : 256));
    const bool is_tame = random() % 2 == 0;
    const auto integer = [&] {
        return is_tame ? static_cast<std::int64_t>(random() % 3) : awkward_integer(random);
    };
    if (element == DataType::i64) fill<std::int64_t>(tensor, integer);
    if (element == DataType::i32) fill<std::int32_t>(tensor, integer);
    if (element == DataType::f32)
        fill<float>(tensor, [&] { return is_tame ? static_cast<float>(integer()) : awkward_float(random); });
    return tensor;
}

void run_on(const std::string& device, Input input) {
    static const Runtime runtime({.log_level = LogLevel::off,
                                  .threads = 1,
                                  .no_cache = true,
                                  .memory_caps = {{"reference", memory_cap}, {"cpu", memory_cap}}});
    const Model model = Model::parse({input.begin(), input.end()});
    Context context(CompiledModel(runtime, model, {.devices = device, .no_fallback = true}));
    Random random(std::hash<std::string_view>()({reinterpret_cast<const char*>(input.data()), input.size()}));
    std::map<std::string, std::int64_t> symbols;
    for (const Port& port : model.inputs()) {
        const Tensor tensor = awkward_tensor(port, symbols, random);
        if (port.sequence) {
            context.bind_input(port.name, PortValue::sequence({tensor, tensor}));
        } else {
            context.bind_input(port.name, tensor);
        }
    }
    context.set_timeout(std::chrono::milliseconds(50));
    context.run();
}

std::vector<Bytes> seeds() {
    return written_seeds("model");
}

}  // namespace

constinit const Reader models{"model", seeds, [](Input input) { run_on("reference", input); }, true};
constinit const Reader models_on_cpu{"model_on_cpu", seeds, [](Input input) { run_on("cpu", input); }, true};

}  // namespace backplane::fuzz
