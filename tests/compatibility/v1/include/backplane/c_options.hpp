#pragma once

#include <cmath>
#include <span>

#include <backplane/boundary.hpp>
#include <backplane/c/options.h>
#include <backplane/options.hpp>

namespace backplane {

/// The C form of options, which must outlive it.
class COptions {
public:
    explicit COptions(const CompilationOptions& options)
        : flags_(pointers_to(options.flags)),
          defines_(pointers_to(options.defines)),
          include_paths_(pointers_to(options.include_paths)) {
        for (const auto& [key, value] : options.provider_options) {
            provider_options_.push_back({key.c_str(), value.c_str()});
        }
        options_ = {.struct_size = sizeof(bp_compilation_options),
                    .optimization_level = options.optimization_level,
                    .aggressive = options.aggressive ? 1 : 0,
                    .precision = static_cast<bp_precision>(options.precision),
                    .debug = options.debug ? 1 : 0,
                    .flags = {flags_.data(), flags_.size()},
                    .defines = {defines_.data(), defines_.size()},
                    .include_paths = {include_paths_.data(), include_paths_.size()},
                    .provider_options = provider_options_.data(),
                    .provider_option_count = provider_options_.size(),
                    .verify = options.verify ? 1 : 0,
                    .verify_tolerance = options.verify_tolerance,
                    .verify_save_folder = options.verify_save_folder.c_str()};
    }
    COptions(const COptions&) = delete;
    COptions& operator=(const COptions&) = delete;

    [[nodiscard]] const bp_compilation_options* get() const { return &options_; }

    static std::vector<const char*> pointers_to(const std::vector<std::string>& strings) {
        std::vector<const char*> pointers;
        pointers.reserve(strings.size());
        for (const std::string& text : strings) pointers.push_back(text.c_str());
        return pointers;
    }

private:
    std::vector<const char*> flags_;
    std::vector<const char*> defines_;
    std::vector<const char*> include_paths_;
    std::vector<bp_setting> provider_options_;
    bp_compilation_options options_{};
};

inline std::vector<std::string> from_c(const bp_strings& strings) {
    if (strings.count == 0) return {};
    if (strings.items == nullptr || std::count(strings.items, strings.items + strings.count, nullptr) != 0) {
        fail(ErrorCode::invalid_argument, "a list of strings holds a null pointer");
    }
    return {strings.items, strings.items + strings.count};
}

/// Checks and copies a peer's options. Null gives the defaults.
inline CompilationOptions from_c(const bp_compilation_options* theirs) {
    const bp_compilation_options given = read_sized(theirs, bp_default_compilation_options());
    if (given.optimization_level < 0 || given.optimization_level > 3) {
        fail(ErrorCode::invalid_argument, "the optimisation level is ", given.optimization_level,
             ", but must be from 0 to 3");
    }
    if (given.precision < BP_PRECISION_MODEL || given.precision > BP_PRECISION_INT8) {
        fail(ErrorCode::unsupported, "precision number ", given.precision, " is not known");
    }
    if (!std::isfinite(given.verify_tolerance) || given.verify_tolerance < 0) {
        fail(ErrorCode::invalid_argument, "the tolerance for verifying is ", given.verify_tolerance,
             ", but must be finite and not negative");
    }
    CompilationOptions options{
        .optimization_level = given.optimization_level,
        .aggressive = given.aggressive != 0,
        .precision = static_cast<Precision>(given.precision),
        .debug = given.debug != 0,
        .flags = from_c(given.flags),
        .defines = from_c(given.defines),
        .include_paths = from_c(given.include_paths),
        .provider_options = {},
        .verify = given.verify != 0,
        .verify_tolerance = given.verify_tolerance,
        .verify_save_folder = given.verify_save_folder != nullptr ? given.verify_save_folder : ""};
    for (std::size_t i = 0; i < given.provider_option_count; ++i) {
        const bp_setting option =
            given.provider_options != nullptr ? given.provider_options[i] : bp_setting{};
        if (option.key == nullptr || option.value == nullptr) {
            fail(ErrorCode::invalid_argument, "provider option ", i, " lacks its key or its value");
        }
        options.provider_options.insert_or_assign(option.key, option.value);
    }
    return options;
}

}  // namespace backplane
