#pragma once

#include <backplane/backplane.h>
#include <backplane/c_options.hpp>

#include "import/trial.hpp"
#include "runtime/async_context.hpp"

// What the opaque types of the C API stand for, and how its arguments are checked.

struct bp_runtime {
    std::shared_ptr<backplane::core::Runtime> runtime;
    backplane::core::ProcessMark maker = {};
};

struct bp_device {
    std::shared_ptr<backplane::core::Device> device;
    backplane::core::ProcessMark maker = {};
};

struct bp_tensor {
    backplane::core::SharedTensor tensor;
    backplane::core::ProcessMark maker = {};
};

struct bp_value {
    backplane::core::UserValue value;
    backplane::core::ProcessMark maker = {};
};

struct bp_builder {
    backplane::core::SourceModel source;
    backplane::core::Declarations results = {};
    std::set<std::string> input_names = {};
};

struct bp_model {
    backplane::core::Model model;
};

struct bp_compiled_model {
    std::shared_ptr<const backplane::core::CompiledModel> model;
    backplane::core::ProcessMark maker = {};
};

struct bp_context {
    backplane::core::AsyncContext context;
    backplane::core::ProcessMark maker = {};
};

namespace backplane::core {

template <typename T>
T& required(T* pointer, const char* name) {
    if (pointer == nullptr) fail(ErrorCode::invalid_argument, "`", name, "` is null");
    return *pointer;
}

inline const char* required_text(const char* text, const char* name) {
    return &required(text, name);
}

inline const char* optional_text(const char* text) {
    return text != nullptr ? text : "";
}

template <typename T>
std::span<const T> required_array(const T* items, std::size_t count, const char* name) {
    return count == 0 ? std::span<const T>() : std::span<const T>(&required(items, name), count);
}

inline const std::shared_ptr<Runtime>& runtime_of(const bp_runtime* handle) {
    required(handle, "runtime").runtime->expect_same_process();
    return handle->runtime;
}

inline const std::shared_ptr<Device>& device_of(const bp_device* handle) {
    required(handle, "device").device->expect_same_process();
    return handle->device;
}

inline const std::shared_ptr<const CompiledModel>& model_of(const bp_compiled_model* handle) {
    required(handle, "compiled").model->runtime().expect_same_process();
    return handle->model;
}

inline const SharedTensor& tensor_of(const bp_tensor* handle, const char* name = "tensor") {
    if (const auto& device = required(handle, name).tensor->device) device->expect_same_process();
    return handle->tensor;
}

inline const UserValue& value_of(const bp_value* handle) {
    for (const SharedTensor& tensor : required(handle, "value").value.tensors) {
        if (tensor->device) tensor->device->expect_same_process();
    }
    return handle->value;
}

/// What a forked child has inherited may hold its parent's threads and drivers, so it is left alone.
template <typename Handle>
void release_handle(Handle* handle) {
    if (handle != nullptr && !handle->maker.is_inherited()) delete handle;
}

/// The body of an entry that gives the caller a new handle, which `make` returns the content of.
template <typename Handle, typename Make>
bp_code give_handle(Handle** result, const bp_sink* error, const Make& make) {
    return guarded(error, [&] {
        if (result == nullptr) fail(ErrorCode::invalid_argument, "the place for the new handle is null");
        *result = new Handle{make()};
    });
}

inline bp_record_writer checked_writer(const bp_record_writer* writer) {
    const bp_record_writer to = read_sized(&required(writer, "writer"));
    if (!to.text || !to.integer || !to.real || !to.flag || !to.open || !to.close)
        fail(ErrorCode::invalid_argument, "`writer` lacks one of its functions");
    return to;
}

inline bp_sink checked_sink(const bp_sink* bytes) {
    const bp_sink sink = read_sized(&required(bytes, "bytes"));
    if (sink.write == nullptr) fail(ErrorCode::invalid_argument, "`bytes` lacks its function");
    return sink;
}

/// The body of an entry that writes the record which `make` returns.
template <typename Make>
bp_code give_record(const bp_record_writer* writer, const bp_sink* error, const Make& make) {
    return guarded(error, [&] {
        const bp_record_writer to = checked_writer(writer);
        write_record(to, make());
    });
}

/// Ends a loan exactly once, whether or not anything comes to share it.
class Loan {
public:
    explicit Loan(bp_loan loan) noexcept : loan_(loan) {}
    Loan(Loan&& other) noexcept : loan_(std::exchange(other.loan_, {})) {}
    Loan& operator=(Loan&&) = delete;
    ~Loan() {
        if (loan_.release != nullptr) loan_.release(loan_.context);
    }

    [[nodiscard]] void* context() const { return loan_.context; }
    std::shared_ptr<const Loan> share() { return std::make_shared<const Loan>(std::move(*this)); }

private:
    bp_loan loan_;
};

}  // namespace backplane::core
