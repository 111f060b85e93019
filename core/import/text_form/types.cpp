#include "import/text_form/types.hpp"

#include "import/onnx_types.hpp"
#include "import/stored_tensor.hpp"

namespace backplane::core::text_form {
namespace {

constexpr auto containers = std::to_array<std::string_view>({"optional", "seq", "map", "sparse_tensor"});

bool names_a_container(const Token& token) {
    return std::ranges::count(containers, token.spelling) > 0;
}

DeclaredDimension read_dimension(Scanner& scanner) {
    if (scanner.accept("?")) return {};
    if (scanner.next().kind == Token::Kind::number) return {.size = scanner.number<std::int64_t>()};
    return {.name = scanner.name("a size, a name or '?'")};
}

/// `float` is a scalar, and `float[]` has any rank.
void read_tensor_type(Scanner& scanner, WrittenType& type) {
    const std::optional<std::int64_t> element = onnx_type_number(scanner.next().spelling);
    if (!element) scanner.fail_expecting("a type, such as float[2, n]");
    scanner.take();
    type.element = *element;
    type.shape.emplace();
    if (!scanner.next().is("[")) return;
    scanner.list("[", "]", [&] { type.shape->push_back(read_dimension(scanner)); });
    if (type.shape->empty()) type.shape.reset();
}

TensorType fixed_type(const WrittenType& type) {
    const auto is_fixed = [](const DeclaredDimension& dimension) { return dimension.size >= 0; };
    expect(!names_a_container(type.start) && type.shape && std::ranges::all_of(*type.shape, is_fixed),
           "a constant must be a tensor with a fixed shape");
    return stored_type(data_type_from_onnx(type.element), evaluate(declared_shape(*type.shape, ""), {}));
}

/// Besides integers, these are the bits of narrow floats and the bytes of packed types.
std::int64_t read_integer_element(Scanner& scanner, DataType element) {
    const Token token = scanner.next();
    const bool is_code = is_floating(element) || is_storage_only(element);
    if (is_code && !token.is_integer()) {
        scanner.fail_expecting(
            concatenate("an integer (elements of ", element, " are written as their bits)"));
    }
    const auto number = scanner.number<std::int64_t>();
    if (element == DataType::i64) return number;
    const std::int64_t half = std::int64_t{1} << ((8 * size_of(element)) - 1);
    const bool is_signed = !is_code && is_signed_integer(element);
    const std::int64_t least = is_signed || is_code ? -half : 0;
    const std::int64_t limit = is_signed ? half : 2 * half;
    if (number < least || number >= limit) {
        scanner.fail_at(token, ErrorCode::invalid_model,
                        concatenate(number, " is out of range for ", element));
    }
    return number;
}

Weight read_elements(Scanner& scanner, DataType element) {
    std::vector<std::byte> bytes;
    const auto append = [&, width = size_of(element)](auto number) {
        std::ranges::copy(std::as_bytes(std::span(&number, 1)).first(std::min(width, sizeof number)),
                          std::back_inserter(bytes));
    };
    scanner.list("{", "}", [&] {
        switch (element) {
            case DataType::f32: return append(scanner.number<float>());
            case DataType::f64: return append(scanner.number<double>());
            case DataType::u64: return append(scanner.number<std::uint64_t>());
            default: return append(read_integer_element(scanner, element));
        }
    });
    return make_weight(std::move(bytes));
}

}  // namespace

bool names_a_type(const Token& token) {
    return names_a_container(token) || onnx_type_number(token.spelling).has_value();
}

bool is_at_typed_name(const Scanner& scanner) {
    const Token second = scanner.after_next();
    return scanner.next().kind == Token::Kind::word && (second.is_name() || second.is("[") || second.is("("));
}

WrittenType read_type(Scanner& scanner) {
    WrittenType type{scanner.next()};
    std::size_t depth = 0;
    for (; names_a_container(scanner.next()); ++depth) {
        const Token container = scanner.take();
        scanner.require("(");
        if (container.is("map")) {
            scanner.word("the type of the keys");
            scanner.require(",");
            type.refusal = no_maps;
        } else if (container.is("sparse_tensor")) {
            type.refusal = no_sparse_values;
        } else {
            if (type.is_sequence || (type.is_optional && container.is("optional")))
                type.refusal = no_nested_values;
            (container.is("seq") ? type.is_sequence : type.is_optional) = true;
        }
    }
    read_tensor_type(scanner, type);
    for (; depth > 0; --depth) scanner.require(")");
    return type;
}

Declaration declare(const Scanner& scanner, const WrittenType& type, const std::string& name) {
    if (!type.refusal.empty()) scanner.fail_at(type.start, ErrorCode::unsupported, type.refusal);
    Declaration declaration{.name = name, .is_sequence = type.is_sequence, .is_optional = type.is_optional};
    if (type.element != 0) {
        declaration.element = scanner.at(type.start, [&] { return data_type_from_onnx(type.element); });
    }
    if (type.shape)
        declaration.shape = scanner.at(type.start, [&] { return declared_shape(*type.shape, name); });
    return declaration;
}

ConstantTensor read_tensor(Scanner& scanner, const WrittenType& type, ExternalData& external_data) {
    const TensorType fixed = scanner.at(type.start, [&] { return fixed_type(type); });
    const std::int64_t size = scanner.at(type.start, [&] { return fixed.byte_size().offset(); });
    const Token start = scanner.next();
    if (start.is("[")) {
        const ExternalData::Entries entries = read_entries(scanner);
        return scanner.at(start, [&] { return stored_tensor(fixed, external_data.read(entries, size)); });
    }
    if (!start.is("{") && size > 0) {
        scanner.fail_at(start, ErrorCode::invalid_model,
                        concatenate("the elements of ", fixed,
                                    " are missing. onnx.printer leaves some out; use the binary model."));
    }
    const Weight elements = start.is("{") ? read_elements(scanner, fixed.element) : make_weight({});
    const auto width = static_cast<std::int64_t>(size_of(fixed.element));
    return scanner.at(start, [&] {
        expect(std::ssize(elements->bytes()) == size, fixed, " is written as ", size / width,
               " numbers, but there are ", std::ssize(elements->bytes()) / width);
        return stored_tensor(fixed, elements);
    });
}

ExternalData::Entries read_entries(Scanner& scanner) {
    ExternalData::Entries entries;
    scanner.list("[", "]", [&] {
        const std::string key = scanner.quoted();
        scanner.require(":");
        entries[key] = scanner.quoted();
    });
    return entries;
}

}  // namespace backplane::core::text_form
