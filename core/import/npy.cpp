#include "import/npy.hpp"

#include <charconv>
#include <cstring>

#include "import/mapped_file.hpp"
#include "import/stored_tensor.hpp"

namespace backplane::core {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t header_size_offset = magic.size() + 2;  // The version comes between.
constexpr std::string_view damaged = "its .npy header is damaged or cut short";

/// Such as "f4". Empty for a type that NumPy lacks.
std::string type_code(const DataTypeInfo& type) {
    constexpr std::string_view letter_of_kind = "biuf";
    if (type.type == DataType::bf16 || is_storage_only(type.type)) return {};
    return concatenate(letter_of_kind.at(static_cast<std::size_t>(type.kind)), type.bytes);
}

/// The header is a Python dictionary. This gives all that follows the colon after `key`.
std::string_view after_key(std::string_view header, std::string_view key) {
    const std::size_t colon = header.find(':', header.find(key));
    expect(colon != std::string_view::npos, damaged);
    return header.substr(std::min(header.find_first_not_of(' ', colon + 1), header.size()));
}

/// What lies between the first character of `text` and `closer`.
std::string_view enclosed(std::string_view text, char closer) {
    const std::size_t end = text.find(closer, 1);
    expect(end != std::string_view::npos, damaged);
    return text.substr(1, end - 1);
}

/// `description` is a byte order and a type code, such as "<f4".
DataType element_type(std::string_view description) {
    for (const DataTypeInfo& type : data_types) {
        if (description.size() > 1 && description.substr(1) == type_code(type)) return type.type;
    }
    fail(ErrorCode::unsupported, "NumPy type '", description,
         "' is not supported. Save plain numbers or bools.");
}

Integers sizes_in(std::string_view list) {
    Integers sizes;
    for (std::size_t start = list.find_first_not_of(", "); start != std::string_view::npos;) {
        const auto [end, error] =
            std::from_chars(list.data() + start, list.data() + list.size(), sizes.emplace_back());
        expect(error == std::errc(), damaged);
        start = list.find_first_not_of("L, ", end - list.data());  // Python 2 wrote "(2L, 3L)".
    }
    return sizes;
}

std::vector<std::byte> from_column_major(std::span<const std::byte> stored, const Integers& sizes,
                                         std::size_t width) {
    std::vector<std::byte> elements(stored.size());
    for (std::size_t source = 0; source < stored.size() / width; ++source) {
        std::size_t target = 0;
        std::size_t rest = source;
        for (const std::int64_t size : sizes) {
            target = (target * size) + (rest % size);
            rest /= size;
        }
        std::memcpy(&elements[target * width], &stored[source * width], width);
    }
    return elements;
}

}  // namespace

bool is_npy(std::span<const std::byte> content) {
    return as_text(content).starts_with(magic);
}

ConstantTensor parse_npy(const Weight& file) {
    std::span<const std::byte> content = file->bytes();
    expect(is_npy(content) && content.size() >= header_size_offset + sizeof(std::uint32_t), damaged);
    const int version = std::to_integer<int>(content[magic.size()]);
    expect(version >= 1 && version <= 3, "version ", version, " of the .npy format is not supported");
    const std::size_t size_width = version == 1 ? sizeof(std::uint16_t) : sizeof(std::uint32_t);
    std::uint32_t header_size = 0;
    std::memcpy(&header_size, &content[header_size_offset], size_width);
    content = content.subspan(header_size_offset + size_width);
    expect(header_size <= content.size(), damaged);
    const std::string_view header = as_text(content.first(header_size));
    const std::span<const std::byte> stored = content.subspan(header_size);

    const std::string_view quoted = after_key(header, "descr");
    expect(!quoted.empty() && !quoted.starts_with('['), "structured arrays are not supported");
    const std::string_view description = enclosed(quoted, quoted.front());
    const Integers sizes = sizes_in(enclosed(after_key(header, "shape"), ')'));
    const TensorType type = stored_type(element_type(description), sizes);
    expect(type.byte_size() == std::ssize(stored), type, " takes ", type.byte_size(), " bytes, but ",
           stored.size(), " are stored");

    const std::size_t width = size_of(type.element);
    const bool is_column_major = after_key(header, "fortran_order").starts_with("True");
    const bool is_big_endian = description.starts_with('>');
    if (!is_column_major && !is_big_endian) return stored_tensor(type, part_of(file, stored));
    std::vector<std::byte> elements =
        is_column_major ? from_column_major(stored, sizes, width) : std::vector(stored.begin(), stored.end());
    if (is_big_endian) {
        for (std::size_t start = 0; start < elements.size(); start += width) {
            std::ranges::reverse(std::span(elements).subspan(start, width));
        }
    }
    return stored_tensor(type, make_weight(std::move(elements)));
}

void check_numpy_has(DataType element) {
    if (!type_code(info(element)).empty()) return;
    fail(ErrorCode::unsupported, "NumPy has no ", element, ". Write a .pb file instead.");
}

std::string npy_header(const TensorType& type) {
    check_numpy_has(type.element);
    const std::string code = type_code(info(type.element));
    std::string sizes;
    for (const Dim& dim : type.shape) sizes += concatenate(sizes.empty() ? "" : ", ", dim);
    std::string header =
        concatenate("{'descr': '", size_of(type.element) == 1 ? '|' : '<', code,
                    "', 'fortran_order': False, 'shape': (", sizes, type.rank() == 1 ? "," : "", "), }");

    constexpr std::size_t alignment = 64;
    const std::size_t unpadded = header_size_offset + sizeof(std::uint16_t) + header.size();
    header.append(alignment - 1 - (unpadded % alignment), ' ').push_back('\n');
    return concatenate(magic, '\x01', '\x00', static_cast<char>(header.size() & 0xFFU),
                       static_cast<char>(header.size() >> 8U), header);
}

}  // namespace backplane::core
