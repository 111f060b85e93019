#pragma once

#include <backplane/options.hpp>

#include "tpu/stablehlo/module.hpp"

namespace backplane::tpu {

using Pair = std::pair<std::string, std::string>;

/// The caller's options, read and checked. docs/tpu.md describes them.
struct Options : stablehlo::Style {
    explicit Options(const CompilationOptions& given);

    /// For `HardwareCapability::options`.
    static std::vector<std::string> names();
    [[nodiscard]] bool splits_batch() const { return replicas > 1 || batch_per_core != 0; }

    int level;
    std::int64_t device_ordinal = -1;
    std::string batch;
    std::int64_t batch_per_core = 0;
    bool spmd = false;
    bool auto_spmd = false;
    Integers mesh_shape;
    Integers mesh_ids;
    bool deduplicate_hlo = false;
    bool alias_passthrough = false;
    bool backend_only = false;
    std::int64_t device_memory_size = 0;
    std::vector<Pair> debug_options;
    std::vector<Pair> environments;  ///< The names of their messages' types, with their bytes.
    bool saves_memory = false;
    std::int64_t prefetch_depth = 0;
    bool only_emits = false;

private:
    void expect_consistent() const;
};

std::optional<std::int64_t> as_integer(std::string_view text);
std::optional<bool> as_flag(std::string_view text);
/// Reads "KEY=VALUE,...". `subject` names it in errors.
std::vector<Pair> pairs_in(std::string_view subject, std::string_view text);

}  // namespace backplane::tpu
