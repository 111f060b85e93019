#include "cache/compiled_file.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <backplane/backplane.h>
#include <backplane/error.hpp>
#include <backplane/precision_names.hpp>

#include "cache/digest.hpp"
#include "import/mapped_file.hpp"
#include "support/whole_file.hpp"

namespace backplane::core {
namespace {

static_assert(std::endian::native == std::endian::little);

/// As in PNG, the bytes around the name show a transfer that took the file for text.
constexpr std::string_view magic = BP_COMPILED_FILE_MAGIC;
constexpr std::uint64_t format_version = 1;
constexpr std::uint64_t alignment = 64;

/// Checking the weights would mean reading all of them.
bool has_checksum(std::string_view name) {
    return name != "model" && !name.starts_with("data/");
}

std::string checksum_of(std::string_view name, std::span<const std::byte> content) {
    return digest_of(bytes_of_text(
        concatenate(name, has_checksum(name) ? digest_of(content) : std::to_string(content.size()))));
}

class SectionWriter {
public:
    explicit SectionWriter(const ByteSink& sink) : sink_(sink) {
        append(bytes_of_text(magic));
        append(format_version);
    }

    void add(std::string_view name, std::span<const std::byte> content) {
        append(name.size());
        append(content.size());
        append(bytes_of_text(checksum_of(name, content)));
        append(bytes_of_text(name));
        append(std::vector<std::byte>(-size_ % alignment));
        append(content);
    }
    void add(std::string_view name, std::string_view text) { add(name, bytes_of_text(text)); }

private:
    void append(std::span<const std::byte> bytes) {
        sink_(bytes);
        size_ += bytes.size();
    }
    void append(std::uint64_t number) { append(std::as_bytes(std::span(&number, 1))); }

    const ByteSink& sink_;
    std::uint64_t size_ = 0;
};

class SectionReader {
public:
    SectionReader(const std::string& subject, const Weight& bytes) : subject_(subject), bytes_(bytes) {
        if (!as_text(bytes->bytes()).starts_with(magic))
            fail(ErrorCode::invalid_model, subject, " is not a compiled file");
        take(magic.size());
        if (const std::uint64_t version = number(); version != format_version) {
            fail(ErrorCode::incompatible_version, subject, " is a compiled file of format ", version,
                 ", but this Backplane reads format ", format_version,
                 ". Use a newer one, or compile the model again.");
        }
    }

    std::pair<std::string_view, Weight> next() {
        const std::uint64_t name_size = number();
        const std::uint64_t content_size = number();
        const std::string_view checksum = as_text(take(digest_length));
        const std::string_view name = as_text(take(name_size));
        take(-position_ % alignment);
        const std::span<const std::byte> content = take(content_size);
        expect(checksum == checksum_of(name, content), "damaged");
        return {name, part_of(bytes_, content)};
    }

    void expect(bool condition, std::string_view fault) const {
        if (!condition)
            fail(ErrorCode::invalid_model, subject_, " is a compiled file that is ", fault,
                 ". Copy or compile it again.");
    }

private:
    std::span<const std::byte> take(std::uint64_t size) {
        expect(size <= bytes_->bytes().size() - position_, "cut short or damaged");
        return bytes_->bytes().subspan(std::exchange(position_, position_ + size), size);
    }

    std::uint64_t number() {
        std::uint64_t value = 0;
        std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
        return value;
    }

    const std::string& subject_;
    const Weight& bytes_;
    std::uint64_t position_ = 0;
};

constexpr std::array<std::pair<std::string_view, std::vector<std::string> CompilationOptions::*>, 3>
    listed_options{{{"flag", &CompilationOptions::flags},
                    {"define", &CompilationOptions::defines},
                    {"include_path", &CompilationOptions::include_paths}}};

/// Sections that a later release has added are passed over.
void take_option(std::string_view name, std::string_view text, CompilationOptions& options) {
    if (name == "optimization_level" && text.size() == 1)
        options.optimization_level = std::clamp(text[0] - '0', 0, 3);
    if (name == "aggressive") options.aggressive = true;
    if (name.starts_with("option/")) options.provider_options.emplace(name.substr(name.find('/') + 1), text);
    for (const Precision precision : {Precision::tf32, Precision::bf16, Precision::fp16, Precision::int8}) {
        if (name == "precision" && text == precision_name(precision)) options.precision = precision;
    }
    for (const auto& [item, list] : listed_options) {
        if (name == item) (options.*list).emplace_back(text);
    }
}

}  // namespace

CompiledFile parse_compiled_file(const std::string& subject, const Weight& bytes) {
    SectionReader reader(subject, bytes);
    CompiledFile file;
    for (auto section = reader.next(); section.first != "end"; section = reader.next()) {
        const auto& [name, content] = section;
        const std::string_view item = name.substr(name.find('/') + 1);
        if (name == "model") file.model = content;
        if (name == "target") file.precompiled.target = as_text(content->bytes());
        if (name.starts_with("carry/")) file.carried.emplace_back(item, as_text(content->bytes()));
        if (name.starts_with("data/")) file.data_files.emplace(item, content);
        if (name.starts_with("kernel/")) file.precompiled.kernels.emplace(item, content);
        take_option(name, as_text(content->bytes()), file.precompiled.options);
    }
    reader.expect(file.model != nullptr, "incomplete");
    return file;
}

void write_compiled_file(const ByteSink& sink, const CompiledFile& file) {
    const auto& [target, options, kernels] = file.precompiled;
    SectionWriter writer(sink);
    writer.add("target", target);
    writer.add("optimization_level", std::to_string(options.optimization_level));
    writer.add("precision", precision_name(options.precision));
    if (options.aggressive) writer.add("aggressive", "");
    for (const auto& [item, list] : listed_options) {
        for (const std::string& text : options.*list) writer.add(item, text);
    }
    for (const auto& [key, value] : options.provider_options) writer.add("option/" + key, value);
    for (const auto& [output, input] : file.carried) writer.add("carry/" + output, input);
    for (const auto& [key, bytes] : kernels) writer.add("kernel/" + key, bytes->bytes());
    writer.add("model", file.model->bytes());
    for (const auto& [location, bytes] : file.data_files)
        writer.add("data/" + location.string(), bytes->bytes());
    writer.add("end", "");
}

void write_compiled_file(const std::filesystem::path& path, const CompiledFile& file) {
    WholeFile output(path);
    write_compiled_file([&](std::span<const std::byte> bytes) { output.append(bytes); }, file);
    output.publish();
}

}  // namespace backplane::core
