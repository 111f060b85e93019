#include "import/tensor_file.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "import/foreign_files.hpp"
#include "import/mapped_file.hpp"
#include "import/messages.hpp"
#include "import/npy.hpp"
#include "import/tensor_proto.hpp"

namespace backplane::core {
namespace {

std::string subject_of(const std::filesystem::path& file) {
    return concatenate("tensor file '", file.string(), "'");
}

std::optional<NamedTensor> parse_tensor(const Weight& content, const std::filesystem::path& folder) {
    if (is_npy(content->bytes())) return NamedTensor{{}, parse_npy(content->bytes())};
    ExternalData external_data(folder);
    std::optional<NamedTensor> named = parse_tensor_proto(content, external_data);
    if (named) named->tensor.elements = copy_to_weight(named->tensor.elements->bytes());
    return named;
}

void write_parts(const std::filesystem::path& file, std::initializer_list<std::string_view> parts) {
    std::ofstream out(file, std::ios::binary);
    for (const std::string_view part : parts) out << part;
    if (out) out.close();
    if (!out) fail(ErrorCode::io_failed, "cannot write it: ", std::generic_category().message(errno));
}

}  // namespace

NamedTensor read_tensor_file(const std::filesystem::path& file) {
    const Weight content = map_file(file, "tensor file");
    auto named = concerning(subject_of(file), [&] { return parse_tensor(content, file.parent_path()); });
    if (named) return std::move(*named);
    fail(ErrorCode::invalid_argument, subject_of(file), ' ',
         describe_placeholder(as_text(content->bytes()))
             .value_or("is neither a NumPy .npy file nor a whole ONNX tensor (.pb)"));
}

void write_tensor_file(const std::filesystem::path& file, const NamedTensor& tensor) {
    concerning(subject_of(file), [&] {
        const auto& [type, elements] = tensor.tensor;
        if (!elements || !type.is_static() || type.byte_size() != std::ssize(elements->bytes())) {
            fail(ErrorCode::invalid_argument, "the elements do not fill ", type);
        }
        if (file.extension() == ".npy") {
            write_parts(file, {npy_header(type), as_text(elements->bytes())});
        } else if (file.extension() == ".pb") {
            write_parts(file, {serialize_tensor_proto(tensor)});
        } else {
            fail(ErrorCode::invalid_argument, "its name must end in .npy or .pb");
        }
    });
}

}  // namespace backplane::core
