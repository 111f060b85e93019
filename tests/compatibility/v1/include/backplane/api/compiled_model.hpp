#pragma once

#include <backplane/api/model.hpp>
#include <backplane/api/runtime.hpp>

namespace backplane {

/// See `bp_bucket`.
struct Bucket {
    std::string dimension;
    std::string mask;
    double hidden = 0;
};

/// Where and when to compile.
struct Placement {
    std::string devices = "auto";  ///< In order of priority, such as "a,b:1".
    bool no_fallback = false;
    bool no_compiling_in_runs = false;
    Settings pins = {};                 ///< From a node's name to the device that must run it.
    bool no_options_from_file = false;  ///< Default options are meant as they are, even for a compiled file.
    std::vector<Bucket> buckets = {};
    /// These pass over every device whose `HardwareCapability` does not promise the same.
    bool exact = false;
    bool deterministic = false;
};

/// Watches one long call. What these functions throw is ignored.
struct Monitor {
    std::function<void(std::string_view stage, std::size_t done, std::size_t total)> progress = {};
    std::function<bool()> is_cancelled = {};  ///< Polled from any thread.

    /// Valid while this monitor lives.
    [[nodiscard]] bp_monitor to_c() const {
        const auto report = [](void* self, const char* stage, std::size_t done, std::size_t total) {
            guarded(nullptr, [&] { static_cast<const Monitor*>(self)->progress(stage, done, total); });
        };
        const auto poll = [](void* self) -> std::int32_t {
            bool cancelled = false;
            guarded(nullptr, [&] { cancelled = static_cast<const Monitor*>(self)->is_cancelled(); });
            return cancelled ? 1 : 0;
        };
        return {sizeof(bp_monitor), const_cast<Monitor*>(this), progress ? +report : nullptr,
                is_cancelled ? +poll : nullptr};
    }
};

/// The sizes `first`, `first + step`, ... up to `last` of one symbolic dimension.
struct SymbolRange {
    std::string symbol;
    std::int64_t first = 1;
    std::int64_t last = first;
    std::int64_t step = 1;
};

namespace detail {

inline std::vector<bp_symbol_range> to_c(const std::vector<SymbolRange>& ranges) {
    std::vector<bp_symbol_range> given;
    given.reserve(ranges.size());
    for (const SymbolRange& range : ranges)
        given.push_back({range.symbol.c_str(), range.first, range.last, range.step});
    return given;
}

/// The C form of a placement, which must outlive it.
class CPlacement {
public:
    explicit CPlacement(const Placement& placement) {
        pins_.reserve(placement.pins.size());
        for (const auto& [node, device] : placement.pins) pins_.push_back({node.c_str(), device.c_str()});
        buckets_.reserve(placement.buckets.size());
        for (const Bucket& bucket : placement.buckets)
            buckets_.push_back({bucket.dimension.c_str(), bucket.mask.c_str(), bucket.hidden});
        placement_ = {.struct_size = sizeof(bp_placement),
                      .devices = placement.devices.c_str(),
                      .pins = pins_.data(),
                      .pin_count = pins_.size(),
                      .no_fallback = placement.no_fallback ? 1 : 0,
                      .no_compiling_in_runs = placement.no_compiling_in_runs ? 1 : 0,
                      .no_options_from_file = placement.no_options_from_file ? 1 : 0,
                      .buckets = buckets_.data(),
                      .bucket_count = buckets_.size(),
                      .exact = placement.exact ? 1 : 0,
                      .deterministic = placement.deterministic ? 1 : 0};
    }
    CPlacement(const CPlacement&) = delete;
    CPlacement& operator=(const CPlacement&) = delete;

    [[nodiscard]] const bp_placement* get() const { return &placement_; }

private:
    std::vector<bp_setting> pins_;
    std::vector<bp_bucket> buckets_;
    bp_placement placement_{};
};

}  // namespace detail

struct CompileTarget {
    std::string target;  ///< PLUGIN, or PLUGIN:ARCHITECTURE.
    std::vector<SymbolRange> ranges = {};
};

struct PrecompiledModel {
    Model model;  ///< Saved or not, `CompiledModel` restores its kernels without compiling.
    ModelStats statistics;
};

inline PrecompiledModel precompile(const Runtime& runtime, const Model& model, const CompileTarget& target,
                                   const CompilationOptions& options = {}, const Monitor& monitor = {}) {
    const std::vector<bp_symbol_range> ranges = detail::to_c(target.ranges);
    const bp_target where{sizeof(bp_target), target.target.c_str(), ranges.data(), ranges.size()};
    const bp_monitor watcher = monitor.to_c();
    RecordReader statistics;
    return {Model(detail::receive<bp_model*>(bp_model_precompile, model.get(), runtime.get(), &where,
                                             COptions(options).get(), &watcher, statistics.writer())),
            statistics.as<ModelStats>()};
}

/// See `bp_model_export`.
inline ExportedFiles export_model(const Runtime& runtime, const Model& model, const CompileTarget& target,
                                  const CompilationOptions& options = {}, const Monitor& monitor = {}) {
    const std::vector<bp_symbol_range> ranges = detail::to_c(target.ranges);
    const bp_target where{sizeof(bp_target), target.target.c_str(), ranges.data(), ranges.size()};
    const bp_monitor watcher = monitor.to_c();
    return receive_record<ExportedFiles>(bp_model_export, model.get(), runtime.get(), &where,
                                         COptions(options).get(), &watcher);
}

/// See `bp_runtime_measure`.
inline Roof measure_roof(const Runtime& runtime, const std::string& device, bool keep = false,
                         const Monitor& monitor = {}) {
    const bp_monitor watcher = monitor.to_c();
    return receive_record<Roof>(bp_runtime_measure, runtime.get(), device.c_str(), keep ? 1 : 0, &watcher);
}

class CompiledModel {
public:
    CompiledModel(const Runtime& runtime, const Model& model, const Placement& placement = {},
                  const CompilationOptions& options = {}, const Monitor& monitor = {})
        : handle_(compile(runtime, model, placement, options, monitor), bp_compiled_model_release) {}
    [[nodiscard]] bp_compiled_model* get() const { return handle_.get(); }

    /// Compiles all that runs need for every combination of the sizes. Takes a range for each symbol.
    void warm_up(const std::vector<SymbolRange>& ranges, const Monitor& monitor = {}) const {
        const std::vector<bp_symbol_range> given = detail::to_c(ranges);
        const bp_monitor watcher = monitor.to_c();
        call_checked(bp_compiled_model_warm_up, get(), given.data(), given.size(), &watcher);
    }

    [[nodiscard]] Explanation explain() const {
        return receive_record<Explanation>(bp_compiled_model_explain, get());
    }
    [[nodiscard]] ModelStats statistics() const {
        return receive_record<ModelStats>(bp_compiled_model_statistics, get());
    }

private:
    static bp_compiled_model* compile(const Runtime& runtime, const Model& model, const Placement& placement,
                                      const CompilationOptions& options, const Monitor& monitor) {
        const bp_monitor watcher = monitor.to_c();
        return detail::receive<bp_compiled_model*>(bp_compile, runtime.get(), model.get(),
                                                   detail::CPlacement(placement).get(),
                                                   COptions(options).get(), &watcher);
    }

    std::shared_ptr<bp_compiled_model> handle_;
};

}  // namespace backplane
