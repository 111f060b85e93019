#pragma once

#include <charconv>
#include <cstring>

#include <backplane/graph/operations.hpp>
#include <backplane/half.hpp>

// A dump of a graph for people to read. Nothing parses it, and its form may change.

namespace backplane {

namespace detail {

/// Quotes `text` as printable ASCII, so that it can neither end its line nor drive a terminal.
inline std::string quoted_text(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result = "\"";
    for (const char character : text) {
        const auto byte = static_cast<unsigned char>(character);
        if (byte < 0x20 || byte > 0x7e) {
            result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
            continue;
        }
        if (character == '"' || character == '\\') result += '\\';
        result += character;
    }
    return result + '"';
}

/// An identifier as it is; anything else in quotes.
inline std::string name_text(std::string_view name) {
    const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
    const auto is_plain = [&](char character) {
        return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
               character == '_' || is_digit(character);
    };
    const bool plain = !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_plain);
    return plain ? std::string(name) : quoted_text(name);
}

template <typename T>
std::string number_text(T number) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

inline std::string element_text(DataType type, const std::byte* bytes) {
    const auto read = [&]<typename T>(T value) {
        std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
        return value;
    };
    switch (type) {
        case DataType::boolean: return read(std::uint8_t{}) != 0 ? "true" : "false";
        case DataType::i8: return number_text<std::int64_t>(read(std::int8_t{}));
        case DataType::i16: return number_text<std::int64_t>(read(std::int16_t{}));
        case DataType::i32: return number_text<std::int64_t>(read(std::int32_t{}));
        case DataType::i64: return number_text(read(std::int64_t{}));
        case DataType::u8: return number_text<std::uint64_t>(read(std::uint8_t{}));
        case DataType::u16: return number_text<std::uint64_t>(read(std::uint16_t{}));
        case DataType::u32: return number_text<std::uint64_t>(read(std::uint32_t{}));
        case DataType::u64: return number_text(read(std::uint64_t{}));
        case DataType::f16: return number_text(static_cast<float>(static_cast<double>(read(Half()))));
        case DataType::bf16: return number_text(static_cast<float>(static_cast<double>(read(BrainHalf()))));
        case DataType::f32: return number_text(read(float{}));
        case DataType::f64: return number_text(read(double{}));
        default: return "?";
    }
}

class GraphPrinter {
public:
    GraphPrinter(const Graph& graph, std::string indent) : graph_(graph), indent_(std::move(indent)) {
        for (const std::string& name : symbols_of(graph)) {
            if (name_text(name) != name) spellings_.emplace(name, Dim::symbol(name_text(name)));
        }
    }

    [[nodiscard]] std::string text() const {
        std::string text = indent_ + "graph {\n";
        for (const ValueId input : graph_.inputs) text += line("input " + definition(input));
        for (const Dim& dim : graph_.requirements) text += line("require " + spell(dim) + " >= 0");
        for (const Node& node : graph_.nodes) {
            text += line(statement(node));
            for (const Graph& region : node.regions) text += GraphPrinter(region, indent_ + "    ").text();
        }
        for (const ValueId output : graph_.outputs) text += line("output " + reference(output));
        return text + indent_ + "}\n";
    }

private:
    static constexpr std::size_t most_elements_shown = 8;

    template <typename Range, typename Spell>
    static std::string joined(const Range& items, const Spell& spell_item) {
        std::string text;
        for (const auto& item : items) text += (text.empty() ? "" : ", ") + spell_item(item);
        return text;
    }

    static std::string reference(ValueId value) { return "%" + std::to_string(value); }

    static std::string spell(std::int64_t number) { return number_text(number); }
    static std::string spell(double number) { return number_text(number); }
    static std::string spell(const std::string& text) { return name_text(text); }
    [[nodiscard]] std::string spell(const Dim& dim) const {
        return concatenate(spellings_.empty() ? dim : substitute(dim, spellings_));
    }
    template <typename T>
    [[nodiscard]] std::string spell(const std::vector<T>& list) const {
        return "[" + joined(list, [&](const T& item) { return this->spell(item); }) + "]";
    }

    [[nodiscard]] std::string line(const std::string& text) const { return indent_ + "  " + text + "\n"; }

    [[nodiscard]] std::string definition(ValueId id) const {
        const Value& value = graph_.values.at(id);
        return concatenate(reference(id), value.name.empty() ? "" : " " + quoted_text(value.name), ": ",
                           value.type.element, spell(value.type.shape),
                           value.quantization ? " quantized" : "");
    }

    static std::string elements(DataType type, std::span<const std::byte> bytes) {
        const std::size_t size = size_of(type);
        if (bytes.size() > most_elements_shown * size || is_storage_only(type)) {
            return concatenate('<', bytes.size(), " bytes>");
        }
        std::vector<std::string> shown;
        for (std::size_t at = 0; at + size <= bytes.size(); at += size) {
            shown.push_back(element_text(type, &bytes[at]));
        }
        return list_text(shown);
    }

    [[nodiscard]] std::string statement(const Node& node) const {
        std::string text = joined(node.outputs, [&](ValueId output) { return definition(output); });
        text += " = " + name_text(name_of(node));
        if (node.op == Op::constant && node.weight != nullptr) {
            text += " " + elements(graph_.type(node.output()).element, node.weight->bytes());
        }
        if (!node.inputs.empty()) text += "(" + joined(node.inputs, reference) + ")";
        for (const auto& [name, attribute] : node.attributes) {
            const bool shown_by_result = node.op != Op::other && (name == "shape" || name == "type");
            if (shown_by_result) continue;
            text += " " + name_text(name) + "=";
            text += std::visit([&](const auto& value) { return this->spell(value); }, attribute);
        }
        if (node.origins.empty()) return text;
        return text + "  # " + joined(node.origins, [](const Origin& origin) {
                   return quoted_text(origin.name) + " (" + name_text(origin.op) + ")";
               });
    }

    const Graph& graph_;
    std::string indent_;
    Substitution spellings_;  ///< For the symbols whose names need quotes.
};

}  // namespace detail

/// One line per input, requirement, node and output. The result is printable ASCII whatever the names are.
inline std::string to_text(const Graph& graph) {
    return detail::GraphPrinter(graph, "").text();
}

}  // namespace backplane
