#include "export/serialize.hpp"
#include "import/mapped_file.hpp"
#include "runtime/model.hpp"

// How a model is read from a file, and written to one.

namespace backplane::core {

namespace {

std::string subject_of(const std::filesystem::path& path) {
    return concatenate("model '", path.string(), "'");
}

}  // namespace

Model Model::load(const std::filesystem::path& path) {
    Model model =
        parse(subject_of(path), map_file(path, "model"), ExternalData::beside(path), is_named_as_text(path));
    model.provenance_.path = std::filesystem::absolute(path);
    return model;
}

Model Model::load_compiled(const std::filesystem::path& path) {
    Model model = parse_compiled(subject_of(path), map_file(path, "model"));
    model.provenance_.path = std::filesystem::absolute(path);
    return model;
}

Model Model::parse_compiled(const std::string& subject, const Weight& bytes) {
    return unpack(subject, parse_compiled_file(subject, bytes));
}

Model Model::parse(const std::string& subject, const Weight& bytes, const ExternalData& data,
                   bool is_named_as_text) {
    Scope scope = [&] {
        const Span span("read ONNX");
        return scope_of(parse_onnx_model(subject, bytes, data, is_named_as_text));
    }();
    return {std::move(scope), {std::make_shared<const Original>(CompiledFile{bytes, data.files()})}};
}

Model Model::unpack(const std::string& subject, CompiledFile file) {
    Model model = parse(subject, file.model, ExternalData(std::nullopt, std::move(file.data_files)), true);
    if (!file.precompiled.target.empty())
        model.provenance_.precompiled = std::make_shared<const Precompiled>(std::move(file.precompiled));
    model.carry(std::move(file.carried));
    return model;
}

CompiledFile Model::contents() const {
    if (!provenance_.original) {
        fail(ErrorCode::unsupported,
             "a model whose inputs were changed cannot be stored. Change them after loading it");
    }
    CompiledFile file;
    if (const auto* built = std::get_if<SourceModel>(provenance_.original.get())) {
        const std::string text = exporting::serialize_with_external_data(*built, file.data_files);
        const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
        file.model = make_weight({bytes.begin(), bytes.end()});
    } else {
        file = std::get<CompiledFile>(*provenance_.original);
    }
    if (precompiled()) file.precompiled = *precompiled();
    file.carried = carried_names();
    return file;
}

void Model::save(const std::filesystem::path& path) const {
    if (std::error_code ignored; std::filesystem::equivalent(provenance_.path, path, ignored))
        fail(ErrorCode::invalid_argument, "'", path.string(), "' is the model itself. Name another file");
    write_compiled_file(path, contents());
}

Model Model::as_stored() const {
    const bool was_read = provenance_.original && std::holds_alternative<CompiledFile>(*provenance_.original);
    Model stored = was_read ? *this : unpack("the model", contents());
    stored.provenance_.precompiled.reset();
    return stored;
}

Model Model::with_kernels(Precompiled kernels) const {
    Model model = *this;
    model.provenance_.precompiled = std::make_shared<const Precompiled>(std::move(kernels));
    return model;
}

}  // namespace backplane::core
