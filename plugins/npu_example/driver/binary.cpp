#include "driver/binary.hpp"

#include <cstring>
#include <sstream>
#include <tuple>

namespace npu {
namespace {

struct Header {
    std::array<char, 4> magic{'X', 'N', 'P', 'U'};
    std::uint32_t version = 1;
    std::uint64_t checksum = 0;  ///< Of all that follows.
};

/// 64-bit FNV-1a.
std::uint64_t checksum_of(std::span<const std::byte> bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const std::byte byte : bytes) hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
    return hash;
}

void expect(bool condition, std::string_view problem) {
    if (!condition)
        fail(ErrorCode::invalid_argument, "the NPU binary ", problem, ". Compile the model again");
}

/// The saved fields of a structure, in order.
template <typename T>
auto fields_of(T& x) {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Plain, Operand>) {
        return std::tie(x.area, x.type, x.offset, x.shape, x.strides);
    } else if constexpr (std::is_same_v<Plain, Window>) {
        return std::tie(x.sizes, x.strides, x.dilations, x.low, x.counted_low, x.counted_high);
    } else if constexpr (std::is_same_v<Plain, Note>) {
        return std::tie(x.description, x.nodes, x.rule, x.saved_bytes);
    } else if constexpr (std::is_same_v<Plain, Instruction>) {
        return std::tie(x.opcode, x.activation, x.result, x.x, x.x_zero, x.y, x.y_zero, x.bias, x.residual,
                        x.window, x.note);
    } else {
        return std::tie(x.area_bytes, x.instructions);
    }
}

template <typename T>
void put(std::vector<std::byte>& bytes, const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
        bytes.resize(bytes.size() + sizeof(T));
        std::memcpy(&bytes[bytes.size() - sizeof(T)], &value, sizeof(T));
    } else if constexpr (std::ranges::range<T>) {
        put<std::uint64_t>(bytes, value.size());
        for (const auto& item : value) put(bytes, item);
    } else {
        std::apply([&](const auto&... fields) { (put(bytes, fields), ...); }, fields_of(value));
    }
}

template <typename T>
void take(std::span<const std::byte>& bytes, T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
        expect(bytes.size() >= sizeof(T), "is cut short");
        std::memcpy(&value, bytes.data(), sizeof(T));
        bytes = bytes.subspan(sizeof(T));
    } else if constexpr (std::ranges::range<T>) {
        std::uint64_t size = 0;
        take(bytes, size);
        expect(size <= bytes.size(), "is cut short");
        value.resize(size);
        for (auto& item : value) take(bytes, item);
    } else {
        std::apply([&](auto&... fields) { (take(bytes, fields), ...); }, fields_of(value));
    }
}

void validate(const Instruction& instruction, std::span<const std::uint64_t> area_bytes) {
    expect(static_cast<std::size_t>(instruction.opcode) < opcode_names.size() &&
               static_cast<std::size_t>(instruction.activation) < activation_names.size(),
           "has an unknown instruction");
    expect(instruction.x && instruction.result && instruction.result.area != weights_area,
           "has an instruction without an operand or a place for its result");
    for (const auto& [name, slot] : operand_slots) {
        const Operand& operand = instruction.*slot;
        if (!operand) continue;
        expect(operand.area < area_bytes.size() && operand.offset <= area_bytes[operand.area] &&
                   operand.bytes() <= area_bytes[operand.area] - operand.offset,
               "reaches outside its memory");
    }
}

std::ostream& operator<<(std::ostream& out, const Sizes& sizes) {
    out << '[';
    for (const std::int64_t& size : sizes) out << (&size == sizes.data() ? "" : ", ") << size;
    return out << ']';
}

}  // namespace

std::vector<std::byte> encode(const Program& program, std::span<const std::byte> weights) {
    std::vector<std::byte> binary(sizeof(Header));
    put(binary, program);
    binary.insert(binary.end(), weights.begin(), weights.end());
    const Header header{.checksum = checksum_of(std::span(binary).subspan(sizeof(Header)))};
    std::memcpy(binary.data(), &header, sizeof(Header));
    return binary;
}

Program decode(std::span<const std::byte> binary) {
    Header header;
    take(binary, header);
    expect(header.magic == Header().magic, "is not one");
    if (header.version != Header().version) {
        fail(ErrorCode::incompatible_version, "the NPU binary has version ", header.version,
             ", but this driver runs version ", Header().version, ". Compile the model again");
    }
    expect(header.checksum == checksum_of(binary), "is damaged");
    Program program;
    take(binary, program);
    expect(
        program.area_bytes.size() >= first_argument_area && program.area_bytes[weights_area] == binary.size(),
        "lacks its weights");
    for (const Instruction& instruction : program.instructions) validate(instruction, program.area_bytes);
    return program;
}

std::string listing(const Program& program) {
    std::ostringstream out;
    for (std::size_t index = 0; index < program.instructions.size(); ++index) {
        const Instruction& instruction = program.instructions[index];
        out << index << ": " << opcode_names.at(static_cast<std::size_t>(instruction.opcode));
        if (instruction.activation != Activation::none)
            out << '.' << activation_names.at(static_cast<std::size_t>(instruction.activation));
        if (const Window& window = instruction.window; !window.sizes.empty()) {
            out << " window " << window.sizes << " strides " << window.strides << " dilations "
                << window.dilations << " low " << window.low;
        }
        out << '\n';
        for (const auto& [name, slot] : operand_slots) {
            const Operand& operand = instruction.*slot;
            if (!operand) continue;
            out << "    " << name << ": " << operand.type << operand.shape << " by " << operand.strides
                << " at ";
            if (operand.area >= first_argument_area) {
                out << "argument " << operand.area - first_argument_area << '\n';
            } else {
                out << (operand.area == weights_area ? "weights+" : "scratch+") << operand.offset << '\n';
            }
        }
    }
    return out.str();
}

}  // namespace npu
