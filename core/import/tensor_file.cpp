#include "import/tensor_file.hpp"

#include "import/foreign_files.hpp"
#include "import/messages.hpp"
#include "import/npy.hpp"
#include "import/npz.hpp"
#include "import/protobuf.hpp"
#include "import/tensor_proto.hpp"
#include "import/value_proto.hpp"
#include "import/zip.hpp"
#include "support/whole_file.hpp"

namespace backplane::core {
namespace {

std::string subject_of(const std::filesystem::path& file) {
    return concatenate("tensor file '", file.string(), "'");
}

StoredValue parse_archive(const Weight& content, ValueForm form) {
    std::vector<NamedTensor> arrays = parse_npz(content);
    if (form.is_sequence) return {ValueKind::sequence, std::move(arrays)};
    expect(arrays.size() == 1, "it holds ", arrays.size(), " arrays, but one tensor is needed");
    return {ValueKind::tensor, std::move(arrays)};
}

/// Absent if the content is in no known format.
std::optional<StoredValue> parse_value(const Weight& content, ValueForm form) {
    // A tensor is not trusted to name other files.
    ExternalData external_data(std::nullopt);
    if (is_zip(content->bytes())) return parse_archive(content, form);
    if (is_npy(content->bytes())) return StoredValue{ValueKind::tensor, {{{}, parse_npy(content)}}};
    if (form.is_optional) {
        if (auto value = parse_optional_proto(content, external_data)) return value;
    } else if (form.is_sequence) {
        if (auto value = parse_sequence_proto(content, external_data)) return value;
    }
    if (auto named = parse_tensor_proto(content, external_data)) {
        return StoredValue{ValueKind::tensor, {std::move(*named)}};
    }
    return std::nullopt;
}

std::string_view describe_unreadable(ValueForm form) {
    if (form.is_optional) return "is neither a NumPy .npy or .npz file nor a whole ONNX optional (.pb)";
    return form.is_sequence ? "is neither a NumPy .npz file nor a whole ONNX sequence (.pb)"
                            : "is neither a NumPy .npy or .npz file nor a whole ONNX tensor (.pb)";
}

void write_proto(const std::filesystem::path& file, const StoredValue& value, const std::string& name,
                 bool is_optional) {
    std::size_t size = 0;
    for (const NamedTensor& each : value.tensors) size += each.tensor.elements->bytes().size();
    protobuf::check_fits(size);
    std::string message;
    if (is_optional) {
        message = serialize_optional_proto(value, name);
    } else if (value.kind == ValueKind::sequence) {
        message = serialize_sequence_proto(value, name);
    } else {
        message = serialize_tensor_proto({name, value.tensors.front().tensor});
    }
    write_whole_file(file, {message});
}

void write_array(const std::filesystem::path& file, const StoredValue& value) {
    if (value.kind != ValueKind::tensor) {
        fail(ErrorCode::invalid_argument,
             "a .npy file cannot hold a sequence. Write a .npz or .pb file instead.");
    }
    const ConstantTensor& tensor = value.tensors.front().tensor;
    write_whole_file(file, {npy_header(tensor.type), as_text(tensor.elements->bytes())});
}

void write_archive(const std::filesystem::path& file, const StoredValue& value, const std::string& name) {
    std::vector<NamedTensor> arrays = value.tensors;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
        check_numpy_has(arrays[i].tensor.type.element);
        arrays[i].name = value.kind == ValueKind::tensor && !name.empty() ? name : concatenate("arr_", i);
    }
    write_npz(file, arrays);
}

void write_by_extension(const std::filesystem::path& file, const StoredValue& value, const std::string& name,
                        bool is_optional) {
    for (const NamedTensor& each : value.tensors) {
        const auto& [type, elements] = each.tensor;
        if (!elements || !type.is_static() || type.byte_size() != std::ssize(elements->bytes())) {
            fail(ErrorCode::invalid_argument, "the elements do not fill ", type);
        }
    }
    if (value.kind == ValueKind::nothing && !(is_optional && file.extension() == ".pb")) {
        fail(ErrorCode::invalid_argument, "only the .pb file of an optional can be without a value");
    }
    if (file.extension() == ".pb") {
        write_proto(file, value, name, is_optional);
    } else if (file.extension() == ".npy") {
        write_array(file, value);
    } else if (file.extension() == ".npz") {
        write_archive(file, value, name);
    } else {
        fail(ErrorCode::invalid_argument, "its name must end in .npz, .npy or .pb");
    }
}

}  // namespace

StoredValue parse_value_file(const std::filesystem::path& file, const Weight& content, ValueForm form) {
    auto value = concerning(subject_of(file), [&] { return parse_value(content, form); });
    if (!value) {
        fail(ErrorCode::invalid_argument, subject_of(file), ' ',
             describe_placeholder(as_text(content->bytes())).value_or(describe_unreadable(form)));
    }
    const ValueKind needed = form.is_sequence ? ValueKind::sequence : ValueKind::tensor;
    if (value->kind != needed && value->kind != ValueKind::nothing) {
        fail(ErrorCode::invalid_argument, subject_of(file), " holds ", kind_text(value->kind), ", but ",
             kind_text(needed), " is needed");
    }
    return std::move(*value);
}

StoredValue read_value_file(const std::filesystem::path& file, ValueForm form) {
    return parse_value_file(file, map_file(file, "tensor file"), form);
}

NamedTensor read_tensor_file(const std::filesystem::path& file) {
    return read_value_file(file, {}).tensors.front();
}

void write_value_file(const std::filesystem::path& file, const StoredValue& value, const std::string& name,
                      bool is_optional) {
    try {
        write_by_extension(file, value, name, is_optional);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::io_failed) throw;  // It names the file already.
        fail(error.code(), subject_of(file), ": ", error.what());
    }
}

void write_tensor_file(const std::filesystem::path& file, const NamedTensor& tensor) {
    write_value_file(file, {ValueKind::tensor, {tensor}}, tensor.name, false);
}

}  // namespace backplane::core
