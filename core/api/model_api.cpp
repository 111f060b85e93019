#include "api/handles.hpp"
#include "api/stored_tensors.hpp"
#include "import/external_data.hpp"

using namespace backplane;
using namespace backplane::core;

bp_code bp_model_load(const char* path, bp_model** model, const bp_sink* error) {
    return give_handle(model, error, [&] { return Model::load(required_text(path, "path")); });
}

bp_code bp_model_parse(const void* bytes, size_t size, bp_loan loan, const char* data_folder,
                       bp_model** model, const bp_sink* error) {
    Loan lent(loan);
    return give_handle(model, error, [&] {
        const auto content = required_array(static_cast<const std::byte*>(bytes), size, "bytes");
        std::optional<std::filesystem::path> folder;
        if (data_folder != nullptr) folder = data_folder;
        return Model::parse("the model", std::make_shared<const LentWeight>(content, lent.share()),
                            ExternalData(folder), false);
    });
}

bp_code bp_model_load_compiled(const char* path, bp_model** model, const bp_sink* error) {
    return give_handle(model, error, [&] { return Model::load_compiled(required_text(path, "path")); });
}

bp_code bp_model_parse_compiled(const void* bytes, size_t size, bp_loan loan, bp_model** model,
                                const bp_sink* error) {
    Loan lent(loan);
    return give_handle(model, error, [&] {
        const auto content = required_array(static_cast<const std::byte*>(bytes), size, "bytes");
        return Model::parse_compiled("the model", std::make_shared<const LentWeight>(content, lent.share()));
    });
}

bp_code bp_model_save(const bp_model* model, const char* path, const bp_sink* error) {
    return guarded(error, [&] { required(model, "model").model.save(required_text(path, "path")); });
}

bp_code bp_model_serialize(const bp_model* model, const bp_sink* bytes, const bp_sink* error) {
    return guarded(error, [&] {
        const bp_sink sink = checked_sink(bytes);
        write_compiled_file(
            [&](std::span<const std::byte> part) { sink.write(sink.context, part.data(), part.size()); },
            required(model, "model").model.contents());
    });
}

bp_code bp_model_carry(const bp_model* model, const bp_carry* pairs, size_t count, bp_model** stateful,
                       const bp_sink* error) {
    return give_handle(stateful, error, [&] {
        CarriedNames names;
        for (const bp_carry& pair : required_array(pairs, count, "pairs"))
            names.emplace_back(required_text(pair.output, "output"), required_text(pair.input, "input"));
        return required(model, "model").model.carrying(names);
    });
}

bp_code bp_model_fix_inputs(const bp_model* model, const bp_named_tensor* inputs, size_t count,
                            bp_model** fixed, const bp_sink* error) {
    return give_handle(fixed, error, [&] {
        std::vector<NamedTensor> constants;
        for (const bp_named_tensor& input : required_array(inputs, count, "inputs"))
            constants.push_back({required_text(input.name, "name"), constant_of(input.tensor)});
        return required(model, "model").model.fixing(constants);
    });
}

bp_code bp_model_forget_shapes(const bp_model* model, bp_model** lenient, const bp_sink* error) {
    return give_handle(lenient, error, [&] { return required(model, "model").model.forgetting_shapes(); });
}

void bp_model_release(bp_model* model) {
    delete model;
}

bp_code bp_model_signature(const bp_model* model, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return required(model, "model").model.signature(); });
}

bp_code bp_model_text(const bp_model* model, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return GraphText{required(model, "model").model.text()}; });
}
