#pragma once

#include <filesystem>
#include <span>

#include <backplane/api/runtime.hpp>
#include <backplane/api/tensor.hpp>

namespace backplane {

/// An output whose value an input takes in the next run.
struct Carry {
    std::string output;
    std::string input;
};

namespace detail {

inline std::vector<bp_carry> to_c(const std::vector<Carry>& pairs) {
    std::vector<bp_carry> given;
    given.reserve(pairs.size());
    for (const Carry& pair : pairs) given.push_back({pair.output.c_str(), pair.input.c_str()});
    return given;
}

}  // namespace detail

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
        return parse(*owner, owner, data_folder);
    }
    /// Uses the caller's bytes, which `owner` keeps alive.
    static Model parse(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                       const std::filesystem::path& data_folder) {
        return Model(detail::receive<bp_model*>(bp_model_parse, bytes.data(), bytes.size(),
                                                detail::loan_from(std::move(owner)),
                                                data_folder.empty() ? nullptr : data_folder.c_str()));
    }

    /// These two read a compiled file. It may hold machine code, so trust it as you would a program.
    static Model load_compiled(const std::filesystem::path& file) {
        return Model(detail::receive<bp_model*>(bp_model_load_compiled, file.c_str()));
    }
    static Model parse_compiled(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
        return Model(detail::receive<bp_model*>(bp_model_parse_compiled, bytes.data(), bytes.size(),
                                                detail::loan_from(std::move(owner))));
    }

    /// These two give a compiled file, which needs no other.
    void save(const std::filesystem::path& file) const { call_checked(bp_model_save, get(), file.c_str()); }
    [[nodiscard]] std::string serialize() const {
        StringSink bytes;
        call_checked(bp_model_serialize, get(), bytes.sink());
        return bytes.take();
    }

    /// With the definitions of its custom operators, which compiling would otherwise look up.
    [[nodiscard]] Model link(const Runtime& runtime) const {
        return Model(detail::receive<bp_model*>(bp_model_link, get(), runtime.get()));
    }

    /// With state that each context keeps between its runs. With no pairs: the key/value cache.
    [[nodiscard]] Model carrying(const std::vector<Carry>& pairs = {}) const {
        const std::vector<bp_carry> given = detail::to_c(pairs);
        return Model(detail::receive<bp_model*>(bp_model_carry, get(), given.data(), given.size()));
    }

    /// With an input as a constant. It shares the elements, which must not change afterwards.
    [[nodiscard]] Model fixing(const std::string& input, const Tensor& tensor) const {
        return fixing({{input, tensor}});
    }
    [[nodiscard]] Model fixing(const std::map<std::string, Tensor>& inputs) const {
        std::vector<bp_named_tensor> given;
        given.reserve(inputs.size());
        for (const auto& [name, tensor] : inputs) given.push_back({name.c_str(), tensor.get()});
        return Model(detail::receive<bp_model*>(bp_model_fix_inputs, get(), given.data(), given.size()));
    }

    /// With inputs that take any shape.
    [[nodiscard]] Model forgetting_shapes() const {
        return Model(detail::receive<bp_model*>(bp_model_forget_shapes, get()));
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
