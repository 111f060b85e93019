// Tensor files, manifests and settings files.

#include "fuzz/reader.hpp"
#include "import/tensor_file.hpp"
#include "plugins/manifest.hpp"
#include "plugins/settings.hpp"

namespace backplane::fuzz {
namespace {

/// From the heap and not from a mapping, so that the address sanitizer sees its end.
void read_tensor_file(Input input) {
    const Weight content = make_weight({input.begin(), input.end()});
    const core::ValueForm form{.is_sequence = input.size() % 4 == 1, .is_optional = input.size() % 8 == 2};
    for (const auto& [name, tensor] : core::parse_value_file(scratch_folder() / "x", content, form).tensors) {
        const Bytes elements(tensor.elements->bytes().begin(), tensor.elements->bytes().end());
        if (tensor.type.byte_size() != std::ssize(elements))
            fail(ErrorCode::internal, elements.size(), " bytes were read for ", tensor.type);
    }
}

/// The plugin paths that it names are not searched.
void read_manifest(Input input) {
    const std::filesystem::path file = scratch_folder() / "backplane_a.json";
    write_file(file, input);
    if (core::find_manifests({&file, 1}).at(0).problem.empty()) return;
    core::resolve_settings({.settings_file = file}, [](const char* /*name*/) { return std::string(); });
}

}  // namespace

constinit const Reader tensor_files{"tensor", [] { return written_seeds("tensor"); }, read_tensor_file, true};
constinit const Reader manifests{"manifest", [] { return written_seeds("manifest"); }, read_manifest};

}  // namespace backplane::fuzz
