#include "inputs.hpp"

#include <random>

#include <backplane/storage_codes.hpp>

#include "misspelling.hpp"

namespace backplane::cli {
namespace {

constexpr std::size_t random_sequence_length = 2;

void fill_with_codes(const Tensor& tensor, std::mt19937_64& random) {
    const DataType type = tensor.element();
    const std::span<std::byte> bytes = tensor.bytes();
    const double least = is_floating(type) ? -1 : 0;
    std::vector<int> codes;
    for (int code = 0; code < code_count(type); ++code) {
        if (const double value = value_of_code(type, code); value >= least && value <= 1)
            codes.push_back(code);
    }
    std::ranges::fill(bytes, std::byte{0});
    const std::size_t bits = info(type).bits;
    for (std::size_t bit = 0, end = tensor.element_count() * bits; bit < end; bit += bits)
        bytes[bit / 8] |= static_cast<std::byte>(codes[random() % codes.size()] << (bit % 8));
}

void fill_randomly(const Tensor& tensor, bool is_mask, std::mt19937_64& random) {
    if (is_storage_only(tensor.element())) return fill_with_codes(tensor, random);
    // The standard fixes the engine's bits, but not those of its distributions.
    visit_elements(tensor, [&]<typename T>(std::span<T> elements) {
        for (T& element : elements) {
            if constexpr (std::is_integral_v<T>) {
                element = static_cast<T>(is_mask ? 1 : random() >> 63);
            } else {
                element = static_cast<T>((static_cast<double>(random() >> 40) * 0x1p-23) - 1);
            }
        }
    });
}

}  // namespace

SymbolSizes symbol_sizes(const std::vector<Port>& inputs, const SymbolSizes& given) {
    SymbolSizes sizes;
    std::vector<std::string> names;
    for (const Port& input : inputs) {
        if (!input.shape) continue;
        for (const Dimension& dimension : *input.shape) {
            if (!dimension.size && sizes.emplace(dimension.symbol, 1).second)
                names.push_back(dimension.symbol);
        }
    }
    for (const auto& [name, size] : given) {
        if (!sizes.contains(name)) {
            fail(ErrorCode::not_found, "the model has no symbolic dimension '", name, "'. ",
                 choices_text(name, names));
        }
        sizes[name] = size;
    }
    return sizes;
}

std::vector<NamedValue> random_inputs(const std::vector<Port>& inputs, const RandomArguments& arguments) {
    const SymbolSizes sizes = symbol_sizes(inputs, arguments.dimensions);
    std::mt19937_64 random(arguments.seed);
    std::vector<NamedValue> values;
    for (const Port& input : inputs) {
        if (!input.element || !input.shape) {
            fail(ErrorCode::invalid_argument, "input '", input.name, "' declares no ",
                 input.element ? "shape" : "type",
                 ", so it cannot be made up. Give the inputs as files: --input for run, a case for bench");
        }
        Sizes shape;
        for (const Dimension& dimension : *input.shape) {
            shape.push_back(dimension.size ? *dimension.size : sizes.at(dimension.symbol));
        }
        std::vector<Tensor> tensors;
        while (tensors.size() < (input.sequence ? random_sequence_length : 1)) {
            tensors.push_back(Tensor::allocate(*input.element, shape));
            fill_randomly(tensors.back(), input.name.find("mask") != std::string::npos, random);
        }
        values.push_back(
            {input.name, input.sequence ? PortValue::sequence(tensors) : PortValue::tensor(tensors.front())});
    }
    return values;
}

std::string random_inputs_text(const std::vector<Port>& inputs, const RandomArguments& arguments) {
    std::string text = concatenate("random, with --seed ", arguments.seed);
    for (const auto& [name, size] : symbol_sizes(inputs, arguments.dimensions)) {
        text += concatenate(" --dim ", name, '=', size);
    }
    return text;
}

void warm_up_on_random_inputs(Context& context, const std::vector<Port>& inputs,
                              const RandomArguments& arguments, Session& session) try {
    session.warm_up(context);
} catch (const Error& error) {
    const bool is_about_sizes =
        error.code() == ErrorCode::invalid_model || error.code() == ErrorCode::invalid_argument;
    if (!is_about_sizes || symbol_sizes(inputs, arguments.dimensions).empty()) throw;
    fail(error.code(), error.what(), " (the inputs were ", random_inputs_text(inputs, arguments), ")");
}

void bind_inputs(Context& context, const std::vector<NamedValue>& inputs) {
    for (const NamedValue& input : inputs) context.bind_input(input.name, input.value);
}

}  // namespace backplane::cli
