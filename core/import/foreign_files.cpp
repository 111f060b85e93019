#include "import/foreign_files.hpp"

#include <algorithm>
#include <array>

#include <backplane/backplane.h>

namespace backplane::core {
namespace {

using namespace std::string_view_literals;

struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view description;
};

constexpr std::array signatures = std::to_array<Signature>({
    {4, "\0\0\0\0{"sv, "is a safetensors file, which holds weights but no graph. Export the model to ONNX."},
    {0, "PK\x03\x04",
     "is a zip archive, such as a PyTorch checkpoint. Unpack it, or export the model to ONNX."},
    {0, "\x80\x02", "is a Python pickle, such as a PyTorch checkpoint. Export the model to ONNX."},
    {0, "\x80\x04", "is a Python pickle, such as a PyTorch checkpoint. Export the model to ONNX."},
    {0, "\x1f\x8b", "is compressed with gzip. Unpack it first."},
    {0, "GGUF", "is a GGUF file. Export the original model to ONNX."},
    {0, "\x89HDF", "is an HDF5 file, such as a Keras model. Export the model to ONNX."},
    {4, "TFL3", "is a TensorFlow Lite model. Convert it to ONNX."},
    {4, "ORTM", "is in ONNX Runtime's own format. Use the .onnx file that it was made from."},
    {0, "ir_version:", "is in protobuf's text format. Save it as .onnx or .onnxtxt with onnx.save."},
    {0, "\x93NUMPY", "is a NumPy array. Name the .onnx file instead."},
    {0, "\xff\xfe", "is text in UTF-16. Save it as UTF-8."},
    {0, "\xfe\xff", "is text in UTF-16. Save it as UTF-8."},
    {0, BP_COMPILED_FILE_MAGIC,
     "is a compiled file, which may hold machine code. If you trust it, load it as one: for the command and "
     "for Python, its name must end in .bpc."},
});

}  // namespace

std::optional<std::string_view> describe_placeholder(std::string_view content) {
    if (content.empty()) return "is empty. Download or write it again.";
    if (content.starts_with("version https://git-lfs")) {
        return "is a Git LFS pointer, not the file itself. Run 'git lfs pull'.";
    }
    return std::nullopt;
}

std::optional<std::string_view> describe_foreign_file(std::string_view content) {
    if (const auto placeholder = describe_placeholder(content)) return placeholder;
    for (const Signature& signature : signatures) {
        if (content.substr(std::min(signature.offset, content.size())).starts_with(signature.bytes)) {
            return signature.description;
        }
    }
    content.remove_prefix(std::min(content.find_first_not_of(" \t\r\n"), content.size()));
    if (content.starts_with('<'))
        return "is an HTML or XML page. Download the file itself, not its web page.";
    if (content.starts_with('{') || content.starts_with('[')) return "is JSON text, not a binary ONNX file.";
    return std::nullopt;
}

}  // namespace backplane::core
