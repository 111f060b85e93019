#include "fuzz/mutation.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <optional>

namespace backplane::fuzz {
namespace {

enum WireType : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct Field {
    std::uint64_t tag = 0;
    std::uint64_t number = 0;  ///< Of a varint.
    Bytes bytes;
    std::vector<Field> fields;  ///< Instead of the bytes, if those look like a message.

    [[nodiscard]] std::uint64_t type() const { return tag % 8; }
};

using Fields = std::vector<Field>;

constexpr int deepest_message = 24;

std::optional<std::uint64_t> take_varint(Input& input) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !input.empty(); shift += 7) {
        const auto byte = std::to_integer<std::uint64_t>(std::exchange(input, input.subspan(1)).front());
        value |= (byte % 128) << shift;
        if (byte < 128) return value;
    }
    return std::nullopt;
}

void put_varint(Bytes& out, std::uint64_t value) {
    for (; value >= 128; value /= 128) out.push_back(static_cast<std::byte>((value % 128) + 128));
    out.push_back(static_cast<std::byte>(value));
}

/// Empty if it is no message.
Fields parse(Input input, int depth = 0) {
    const auto is_text = [](std::byte byte) { return byte >= std::byte{' '} && byte <= std::byte{'~'}; };
    if (depth > deepest_message || std::ranges::all_of(input, is_text)) return {};
    Fields fields;
    while (!input.empty()) {
        Field field{.tag = take_varint(input).value_or(0)};
        const std::uint64_t type = field.type();
        std::optional<std::uint64_t> number;
        if (type == varint || type == delimited) number = take_varint(input);
        if (type == fixed32 || type == fixed64) number = type == fixed32 ? 4 : 8;
        if (field.tag < 8 || !number || (type != varint && *number > input.size())) return {};
        field.number = *number;
        if (type != varint) {
            const Input content = std::exchange(input, input.subspan(*number)).first(*number);
            if (type == delimited) field.fields = parse(content, depth + 1);
            if (field.fields.empty()) field.bytes.assign(content.begin(), content.end());
        }
        fields.push_back(std::move(field));
    }
    return fields;
}

Bytes serialize(const Fields& fields) {
    Bytes out;
    for (const Field& field : fields) {
        const Bytes content = field.fields.empty() ? field.bytes : serialize(field.fields);
        put_varint(out, field.tag);
        if (field.type() == varint) put_varint(out, field.number);
        if (field.type() == delimited) put_varint(out, content.size());
        out.insert(out.end(), content.begin(), content.end());
    }
    return out;
}

struct Place {
    Fields* siblings;
    std::size_t index;
    std::uint64_t kind;  ///< Its tag and its parent's, which nearly always tell what the field means.

    [[nodiscard]] Field& field() const { return (*siblings)[index]; }
};

void find_places(Fields& fields, std::uint64_t parent, std::vector<Place>& places) {
    for (std::size_t index = 0; index < fields.size(); ++index) {
        places.push_back({&fields, index, (parent << 32U) + fields[index].tag});
        find_places(fields[index].fields, fields[index].tag, places);
    }
}

const auto& any_of(const auto& items, Random& random) {
    return items[random() % items.size()];
}

template <typename T>
void overwrite_element(Bytes& bytes, T value, Random& random) {
    if (bytes.size() >= sizeof(T))
        std::memcpy(&bytes[random() % (bytes.size() / sizeof(T)) * sizeof(T)], &value, sizeof(T));
}

void change_value(Field& field, Random& random) {
    if (field.type() == varint) {
        field.number = random() % 4 == 0 ? field.number + (random() % 3) - 1 : awkward_integer(random);
    } else if (field.type() == delimited && random() % 4 == 0) {
        mutate_bytes(field.bytes, random);
    } else if (field.bytes.size() % 8 == 0 && random() % 4 != 0) {
        overwrite_element(field.bytes, awkward_integer(random), random);
    } else {
        overwrite_element(field.bytes, awkward_float(random), random);
    }
}

}  // namespace

std::int64_t awkward_integer(Random& random) {
    if (random() % 3 != 0) return static_cast<std::int64_t>(random() % (random() % 2 == 0 ? 7 : 30)) - 2;
    constexpr std::array bits{7U, 8U, 15U, 16U, 24U, 30U, 31U, 32U, 40U, 47U, 62U, 63U};
    const std::uint64_t edge = (std::uint64_t{1} << any_of(bits, random)) - (random() % 2);
    return static_cast<std::int64_t>(random() % 3 == 0 ? -edge : edge);
}

float awkward_float(Random& random) {
    using Limits = std::numeric_limits<float>;
    constexpr std::array edges{
        Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::denorm_min(), 0.5F, 1e-9F};
    if (random() % 2 == 0) return static_cast<float>(awkward_integer(random));
    return random() % 3 == 0 ? -any_of(edges, random) : any_of(edges, random);
}

void mutate_bytes(Bytes& bytes, Random& random) {
    if (bytes.empty()) return bytes.push_back(static_cast<std::byte>(random()));
    const std::size_t at = random() % bytes.size();
    const std::size_t length = std::min<std::size_t>(bytes.size() - at, 1 + (random() % 8));
    const auto first = bytes.begin() + static_cast<std::ptrdiff_t>(at);
    const Bytes run(first, first + static_cast<std::ptrdiff_t>(length));
    const std::int64_t number = awkward_integer(random);
    switch (random() % 8) {
        case 0: bytes.resize(at); break;
        case 1: bytes.erase(first, first + std::ssize(run)); break;
        case 2: bytes.insert(first, run.begin(), run.end()); break;
        case 3:
        case 4: std::memcpy(&bytes[at], &number, length); break;
        default: bytes[at] ^= std::byte{1} << (random() % 8);
    }
}

void mutate_protobuf(Bytes& message, Input donor, Random& random) {
    Fields fields = parse(message);
    if (fields.empty()) return mutate_bytes(message, random);
    std::vector<Place> places;
    find_places(fields, 0, places);
    const Place place = any_of(places, random);
    const auto position = place.siblings->begin() + static_cast<std::ptrdiff_t>(place.index);

    Fields foreign = random() % 2 == 0 ? parse(donor) : Fields();
    find_places(foreign, 0, places);
    std::erase_if(places, [&](const Place& other) { return other.kind != place.kind; });
    Field alike = any_of(places, random).field();

    switch (random() % (place.field().fields.empty() && place.field().type() != delimited ? 12 : 5)) {
        case 0: place.siblings->erase(position); break;
        case 1: place.siblings->insert(position, std::move(alike)); break;
        case 2:
        case 3: *position = std::move(alike); break;
        default: change_value(*position, random);
    }
    message = serialize(fields);
}

}  // namespace backplane::fuzz
