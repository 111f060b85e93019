#pragma once

#include "runtime/compiled_model.hpp"

namespace backplane::core {

/// See `bp_compile_file`.
struct FileRequest {
    std::filesystem::path model;
    std::filesystem::path output;
    std::string target;
    std::map<std::string, SizeRange> ranges;
    CompilationOptions options;
    std::optional<CarriedNames> carry;
};

ModelStats compile_to_file(const std::shared_ptr<Runtime>& runtime, const FileRequest& request,
                           const CompileTerms& terms);

}  // namespace backplane::core
