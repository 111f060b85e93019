#include "import/zip.hpp"

#include <cstring>
#include <limits>

#define ZLIB_CONST
#include <zlib.h>

#include "import/mapped_file.hpp"
#include "import/stored_tensor.hpp"
#include "support/whole_file.hpp"

namespace backplane::core {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

constexpr std::string_view local_header = "PK\x03\x04";
constexpr std::string_view directory_entry = "PK\x01\x02";
constexpr std::string_view directory_end = "PK\x05\x06";
constexpr std::string_view zip64_end = "PK\x06\x06";
constexpr std::string_view zip64_locator = "PK\x06\x07";
constexpr std::size_t directory_end_size = 22;
constexpr std::size_t zip64_locator_size = 20;

constexpr uint16_t stored = 0;
constexpr uint16_t deflated = 8;
constexpr uint16_t encrypted_flag = 1;
constexpr uint16_t utf8_flag = 0x800;
constexpr uint16_t zip64_extension = 1;
/// In a field of 32 bits: the number is in the zip64 extension.
constexpr uint32_t see_zip64 = std::numeric_limits<uint32_t>::max();

constexpr std::string_view damaged = "the archive is damaged or cut short. Copy or save it again.";

/// Reads fields in order, and never beyond the end.
class Fields {
public:
    explicit Fields(std::span<const std::byte> bytes, uint64_t start = 0) : rest_(bytes) { take(start); }

    [[nodiscard]] std::size_t left() const { return rest_.size(); }

    std::span<const std::byte> take(uint64_t size) {
        expect(size <= rest_.size(), damaged);
        return std::exchange(rest_, rest_.subspan(size)).first(size);
    }

    bool take_signature(std::string_view signature) { return as_text(take(signature.size())) == signature; }

    template <typename Number>
    Number number() {
        Number value = 0;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

private:
    std::span<const std::byte> rest_;
};

std::span<const std::byte> find_directory(std::span<const std::byte> archive) {
    // Only a comment, whose size has 16 bits, may follow the last record.
    expect(archive.size() >= directory_end_size, damaged);
    const std::size_t latest = archive.size() - directory_end_size;
    const std::size_t earliest = latest - std::min<std::size_t>(latest, std::numeric_limits<uint16_t>::max());
    const std::size_t found = as_text(archive).substr(earliest).rfind(directory_end, latest - earliest);
    expect(found != std::string_view::npos, damaged);
    const std::size_t position = earliest + found;

    Fields end(archive, position + 12);  // After the signature, the disks and the counts.
    uint64_t size = end.number<uint32_t>();
    uint64_t offset = end.number<uint32_t>();
    if (position >= zip64_locator_size) {
        Fields locator(archive, position - zip64_locator_size);
        if (locator.take_signature(zip64_locator)) {
            locator.take(4);  // The disk.
            Fields wide_end(archive, locator.number<uint64_t>());
            expect(wide_end.take_signature(zip64_end), damaged);
            wide_end.take(36);  // Its size, the versions, the disks and the counts.
            size = wide_end.number<uint64_t>();
            offset = wide_end.number<uint64_t>();
        }
    }
    return Fields(archive, offset).take(size);
}

void read_extensions(Fields extensions, ZipMember& member) {
    while (extensions.left() >= 2 * sizeof(uint16_t)) {
        const auto kind = extensions.number<uint16_t>();
        Fields content(extensions.take(extensions.number<uint16_t>()));
        if (kind != zip64_extension) continue;
        for (uint64_t* field : {&member.size, &member.packed_size, &member.offset}) {
            if (*field == see_zip64) *field = content.number<uint64_t>();
        }
    }
}

ZipMember read_entry(Fields& directory) {
    ZipMember member;
    expect(directory.take_signature(directory_entry), damaged);
    directory.take(4);  // The versions.
    member.flags = directory.number<uint16_t>();
    member.method = directory.number<uint16_t>();
    directory.take(4);  // The time and the date.
    member.checksum = directory.number<uint32_t>();
    member.packed_size = directory.number<uint32_t>();
    member.size = directory.number<uint32_t>();
    const auto name_size = directory.number<uint16_t>();
    const auto extensions_size = directory.number<uint16_t>();
    const auto comment_size = directory.number<uint16_t>();
    directory.take(8);  // The disk and the attributes.
    member.offset = directory.number<uint32_t>();
    member.name = as_text(directory.take(name_size));
    read_extensions(Fields(directory.take(extensions_size)), member);
    directory.take(comment_size);
    return member;
}

Weight inflated(std::span<const std::byte> packed, uint64_t size) {
    // Deflate can do no better, so a damaged size does not get its memory.
    constexpr uint64_t best_ratio = 1032;
    expect(size / best_ratio <= packed.size(), damaged);
    std::vector<std::byte> content(size);
    z_stream stream{};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.next_out = reinterpret_cast<Bytef*>(content.data());
    // zlib takes at most 32 bits of size at a time.
    const auto piece = [](uint64_t left) {
        return static_cast<uInt>(std::min<uint64_t>(left, std::numeric_limits<uInt>::max()));
    };
    int status = Z_OK;
    while (status == Z_OK) {
        stream.avail_in = piece(packed.size() - stream.total_in);
        stream.avail_out = piece(size - stream.total_out);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    const bool is_whole = status == Z_STREAM_END && stream.total_out == size;
    inflateEnd(&stream);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    expect(is_whole, damaged);
    return make_weight(std::move(content));
}

uint32_t checksum_of(std::string_view bytes, uint32_t so_far = 0) {
    if (bytes.empty()) return so_far;  // zlib starts afresh when it is given a null pointer.
    return static_cast<uint32_t>(crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Each number as wide as its type.
template <typename... Numbers>
std::string little_endian(Numbers... numbers) {
    std::string bytes;
    (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
    return bytes;
}

}  // namespace

bool is_zip(std::span<const std::byte> content) {
    const std::string_view start = as_text(content).substr(0, local_header.size());
    // An archive without members starts with its end.
    return start == local_header || start == directory_end || start == zip64_end;
}

std::vector<ZipMember> list_zip(std::span<const std::byte> archive) {
    std::vector<ZipMember> members;
    for (Fields directory(find_directory(archive)); directory.left() > 0;) {
        members.push_back(read_entry(directory));
    }
    return members;
}

Weight unpack(const Weight& archive, const ZipMember& member) {
    if ((member.flags & encrypted_flag) != 0 || (member.method != stored && member.method != deflated)) {
        fail(ErrorCode::unsupported, "it is encrypted, or compressed with something other than deflate");
    }
    Fields local(archive->bytes(), member.offset);
    expect(local.take_signature(local_header), damaged);
    local.take(22);  // What the directory says too, and more reliably.
    const auto name_size = local.number<uint16_t>();
    local.take(name_size + local.number<uint16_t>());
    const std::span<const std::byte> packed = local.take(member.packed_size);
    Weight content = member.method == stored ? part_of(archive, packed) : inflated(packed, member.size);
    expect(checksum_of(as_text(content->bytes())) == member.checksum, "its checksum is wrong, so ", damaged);
    return content;
}

// Always in zip64, so that large files take no path of their own.
void write_zip(const std::filesystem::path& archive, std::span<const FileToZip> files) {
    constexpr uint16_t version = 45;
    constexpr uint16_t first_day_of_1980 = 0x21;
    constexpr uint16_t zero = 0;
    WholeFile out(archive);
    std::string directory;
    uint64_t offset = 0;
    for (const FileToZip& file : files) {
        if (!std::in_range<uint16_t>(file.name.size()))
            fail(ErrorCode::invalid_argument, "a name is too long");
        uint64_t size = 0;
        uint32_t checksum = 0;
        for (const std::string_view part : file.parts) {
            size += part.size();
            checksum = checksum_of(part, checksum);
        }
        const std::string sizes = little_endian(zip64_extension, uint16_t{16}, size, size);
        const std::string sizes_and_offset = little_endian(zip64_extension, uint16_t{24}, size, size, offset);
        const auto description = [&](const std::string& extension) {
            return little_endian(version, utf8_flag, stored, zero, first_day_of_1980, checksum, see_zip64,
                                 see_zip64, static_cast<uint16_t>(file.name.size()),
                                 static_cast<uint16_t>(extension.size()));
        };
        const std::string header = concatenate(local_header, description(sizes), file.name, sizes);
        out.append(header);
        for (const std::string_view part : file.parts) out.append(part);
        directory +=
            concatenate(directory_entry, little_endian(version), description(sizes_and_offset),
                        little_endian(zero, zero, zero, uint32_t{0}, see_zip64), file.name, sizes_and_offset);
        offset += header.size() + size;
    }
    const uint64_t count = files.size();
    const uint64_t size = directory.size();
    constexpr uint64_t rest_of_zip64_end = 44;
    out.append(directory);
    out.append(concatenate(
        zip64_end,
        little_endian(rest_of_zip64_end, version, version, uint32_t{0}, uint32_t{0}, count, count, size,
                      offset),
        zip64_locator, little_endian(uint32_t{0}, offset + size, uint32_t{1}), directory_end,
        little_endian(zero, zero, uint16_t{0xFFFF}, uint16_t{0xFFFF}, see_zip64, see_zip64, zero)));
    out.publish();
}

}  // namespace backplane::core
