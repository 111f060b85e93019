#pragma once

#include <backplane/api/reports.hpp>
#include <backplane/api/tensor.hpp>

namespace backplane {

/// What an input or output holds: a tensor, a sequence of tensors, or the nothing of an absent optional.
class PortValue {
public:
    enum class Kind : bp_value_kind {
        tensor = BP_VALUE_TENSOR,
        sequence = BP_VALUE_SEQUENCE,
        nothing = BP_VALUE_NOTHING,
    };

    /// Takes over a handle.
    explicit PortValue(bp_value* handle) : handle_(handle, bp_value_release) {}
    [[nodiscard]] bp_value* get() const { return handle_.get(); }

    /// These share the tensors.
    static PortValue tensor(const Tensor& tensor) { return of(Kind::tensor, {tensor}); }
    static PortValue sequence(const std::vector<Tensor>& tensors) { return of(Kind::sequence, tensors); }
    static PortValue nothing() { return of(Kind::nothing, {}); }
    static PortValue of(Kind kind, const std::vector<Tensor>& tensors) {
        std::vector<const bp_tensor*> handles;
        handles.reserve(tensors.size());
        for (const Tensor& each : tensors) handles.push_back(each.get());
        return PortValue(detail::receive<bp_value*>(bp_value_create, static_cast<bp_value_kind>(kind),
                                                    handles.data(), handles.size()));
    }

    /// ONNX's files do not say what they hold, so these follow the port that the value is for.
    static PortValue load(const std::filesystem::path& file, const Port& port) {
        return PortValue(detail::receive<bp_value*>(bp_value_load, file.c_str(), port.sequence ? 1 : 0,
                                                    port.optional ? 1 : 0));
    }
    void save(const std::filesystem::path& file, const Port& port) const {
        call_checked(bp_value_save, get(), file.c_str(), port.name.c_str(), port.optional ? 1 : 0);
    }

    [[nodiscard]] Kind kind() const {
        return static_cast<Kind>(detail::receive<bp_value_kind>(bp_value_get_kind, get()));
    }
    [[nodiscard]] std::vector<Tensor> tensors() const {
        const auto count = detail::receive<std::size_t>(bp_value_get_count, get());
        std::vector<Tensor> found;
        found.reserve(count);
        for (std::size_t index = 0; index < count; ++index) {
            found.emplace_back(detail::receive<bp_tensor*>(bp_value_get_tensor, get(), index));
        }
        return found;
    }

private:
    std::shared_ptr<bp_value> handle_;
};

}  // namespace backplane
