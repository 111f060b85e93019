#include "tpu/options.hpp"

#include <array>
#include <charconv>
#include <numeric>

#include <backplane/suggestion.hpp>

namespace backplane::tpu {
namespace {

constexpr std::int64_t most_devices = 1 << 16;

std::vector<std::string_view> items_in(std::string_view text) {
    std::vector<std::string_view> items;
    for (std::size_t start = 0; !text.empty() && start <= text.size(); start += items.back().size() + 1)
        items.push_back(text.substr(start, text.find(',', start) - start));
    return items;
}

/// One option's text.
struct Given {
    std::string_view key;
    std::string_view text;

    [[noreturn]] void reject(std::string_view expected) const {
        fail(ErrorCode::invalid_argument, "option '", key, "' has '", text, "', which is not ", expected);
    }

    [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const {
        const std::optional<std::int64_t> number = as_integer(text);
        if (!number || *number < least || *number > most)
            reject(concatenate("a whole number from ", least, " to ", most));
        return *number;
    }

    [[nodiscard]] Integers integers(std::int64_t least) const {
        Integers numbers;
        for (const std::string_view item : items_in(text))
            numbers.push_back(Given{key, item}.integer(least, most_devices));
        return numbers;
    }

    [[nodiscard]] bool is(std::string_view other, std::string_view usual) const {
        if (text != other && text != usual)
            reject(concatenate("'", usual, "' or '", other, "'.",
                               suggestion_for(text, std::array{usual, other})));
        return text == other;
    }
    [[nodiscard]] bool flag() const { return is("true", "false"); }
    [[nodiscard]] std::vector<Pair> pairs() const {
        return pairs_in(concatenate("option '", key, "'"), text);
    }

    [[nodiscard]] std::string bytes() const {
        std::string decoded;
        for (std::size_t start = 0; start < text.size(); start += 2) {
            const std::string_view digits = text.substr(start, 2);
            unsigned byte = 0;
            if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr !=
                digits.data() + 2)
                reject("bytes in hexadecimal");
            decoded += static_cast<char>(byte);
        }
        return decoded;
    }
};

void read_shard_rules(Options& options, const Given& given) {
    constexpr std::int64_t highest_axis = 63;
    for (const auto& [pattern, axis] : given.pairs())
        options.shard_rules.push_back(
            {pattern, static_cast<std::size_t>(Given{given.key, axis}.integer(0, highest_axis))});
}

void read_environments(Options& options, const Given& given) {
    for (const auto& [type, digits] : given.pairs())
        options.environments.emplace_back(type, Given{given.key, digits}.bytes());
}

void read_emit(Options& options, const Given& given) {
    if (given.text != "stablehlo") given.reject("'stablehlo'");
    options.only_emits = true;
}

using Reader = void (*)(Options&, const Given&);

template <auto member>
void read_flag(Options& options, const Given& given) {
    options.*member = given.flag();
}

template <auto member, std::int64_t least, std::int64_t most>
void read_integer(Options& options, const Given& given) {
    options.*member = given.integer(least, most);
}

const std::map<std::string_view, Reader> readers{
    {"alias_passthrough", read_flag<&Options::alias_passthrough>},
    {"auto_spmd", read_flag<&Options::auto_spmd>},
    {"backend_only", read_flag<&Options::backend_only>},
    {"batch", [](Options& options, const Given& given) { options.batch = given.text; }},
    {"batch_per_core", read_integer<&Options::batch_per_core, 1, INT32_MAX>},
    {"debug_options", [](Options& options, const Given& given) { options.debug_options = given.pairs(); }},
    {"deduplicate_hlo", read_flag<&Options::deduplicate_hlo>},
    {"device_memory_size", read_integer<&Options::device_memory_size, 1, INT64_MAX>},
    {"device_ordinal", read_integer<&Options::device_ordinal, -1, most_devices>},
    {"emit", read_emit},
    {"environments", read_environments},
    {"mesh_ids", [](Options& options, const Given& given) { options.mesh_ids = given.integers(0); }},
    {"mesh_shape", [](Options& options, const Given& given) { options.mesh_shape = given.integers(1); }},
    {"partitions", read_integer<&Options::partitions, 1, most_devices>},
    {"prefetch_depth", read_integer<&Options::prefetch_depth, 1, 1024>},
    {"propagate_to_outputs", read_flag<&Options::leaves_outputs_open>},
    {"propagate_to_parameters", read_flag<&Options::leaves_parameters_open>},
    {"replicas", read_integer<&Options::replicas, 1, most_devices>},
    {"save", [](Options& options, const Given& given) { options.saves_memory = given.is("memory", "time"); }},
    {"shard", read_shard_rules},
    {"shardy", read_flag<&Options::uses_shardy>},
    {"spmd", read_flag<&Options::spmd>},
    {"subnormals",
     [](Options& options, const Given& given) { options.keeps_subnormals = !given.is("flush", "keep"); }},
};

}  // namespace

std::optional<std::int64_t> as_integer(std::string_view text) {
    std::int64_t number = 0;
    const auto [stop, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    return failure == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<bool> as_flag(std::string_view text) {
    return text == "true" || text == "false" ? std::optional(text == "true") : std::nullopt;
}

std::vector<Pair> pairs_in(std::string_view subject, std::string_view text) {
    std::vector<Pair> pairs;
    for (const std::string_view item : items_in(text)) {
        const std::size_t sign = item.find('=');
        if (sign == 0 || sign == std::string_view::npos)
            fail(ErrorCode::invalid_argument, subject, " has '", item, "', which is not KEY=VALUE");
        pairs.emplace_back(item.substr(0, sign), item.substr(sign + 1));
    }
    return pairs;
}

Options::Options(const CompilationOptions& given) : level(given.optimization_level) {
    multiplies_in_bf16 = given.precision == Precision::bf16;
    names_nodes = given.debug;
    for (const auto& [key, text] : given.provider_options) {
        const auto reader = readers.find(key);
        if (reader == readers.end())
            fail(ErrorCode::invalid_argument, "tpu has no option '", key, "'.", suggestion_for(key, names()));
        reader->second(*this, {key, text});
    }
    if (!given.provider_options.contains("spmd")) spmd = partitions > 1;
    if (prefetch_depth == 0) prefetch_depth = saves_memory ? 1 : 8;
    if (auto_spmd) leaves_parameters_open = leaves_outputs_open = true;
    expect_consistent();
}

std::vector<std::string> Options::names() {
    std::vector<std::string> all{"precision=bf16"};
    for (const auto& entry : readers) all.emplace_back(entry.first);
    return all;
}

void Options::expect_consistent() const {
    const auto expect = [](bool holds, const auto&... otherwise) {
        if (!holds) fail(ErrorCode::invalid_argument, otherwise...);
    };
    expect(!backend_only || only_emits,
           "backend_only serves only with --emit: without its passes XLA computes wrong answers from this "
           "module");
    expect(partitions == 1 || spmd, "several partitions need spmd=true");
    expect(partitions > 1 || (shard_rules.empty() && !auto_spmd),
           "shard and auto_spmd need several partitions");
    expect(!auto_spmd || !uses_shardy,
           "auto_spmd and shardy exclude each other: XLA would abort for lack of a partitioner");
    expect(auto_spmd || (mesh_shape.empty() && mesh_ids.empty()),
           "mesh_shape and mesh_ids need auto_spmd=true");
    expect(batch.empty() || splits_batch(), "batch needs several replicas, or batch_per_core");
    expect(replicas * partitions <= most_devices, "replicas times partitions is more than ", most_devices);
    const double mesh_size =
        std::accumulate(mesh_shape.begin(), mesh_shape.end(), 1.0,
                        [](double size, std::int64_t side) { return size * static_cast<double>(side); });
    expect(mesh_shape.empty() || mesh_size == static_cast<double>(partitions), "the mesh ",
           list_text(mesh_shape), " does not have ", partitions, " partitions");
    expect(mesh_ids.empty() || (!mesh_shape.empty() &&
                                std::ranges::is_permutation(
                                    mesh_ids, stablehlo::counting(static_cast<std::size_t>(partitions)))),
           "mesh_ids needs a mesh_shape, and each number from 0 to ", partitions - 1, " once");
}

}  // namespace backplane::tpu
