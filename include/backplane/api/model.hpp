#pragma once

#include <filesystem>
#include <span>

#include <backplane/api/handle.hpp>
#include <backplane/api/reports.hpp>

namespace backplane {

class Model {
public:
    /// Takes over a handle.
    explicit Model(bp_model* handle) : handle_(handle, bp_model_release) {}
    [[nodiscard]] bp_model* get() const { return handle_.get(); }

    static Model load(const std::filesystem::path& file) {
        return Model(detail::receive<bp_model*>(bp_model_load, file.c_str()));
    }
    /// Without `data_folder`, external data is an error.
    static Model parse(std::vector<std::byte> bytes, const std::filesystem::path& data_folder = {}) {
        const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
        return Model(detail::receive<bp_model*>(bp_model_parse, owner->data(), owner->size(),
                                                detail::loan_from(owner),
                                                data_folder.empty() ? nullptr : data_folder.c_str()));
    }

    [[nodiscard]] Signature signature() const { return receive_record<Signature>(bp_model_signature, get()); }
    [[nodiscard]] std::vector<Port> inputs() const { return signature().inputs; }
    [[nodiscard]] std::vector<Port> outputs() const { return signature().outputs; }
    /// The model in Backplane's operations, for people to read.
    [[nodiscard]] std::string text() const { return receive_record<GraphText>(bp_model_text, get()).text; }

private:
    std::shared_ptr<bp_model> handle_;
};

}  // namespace backplane
