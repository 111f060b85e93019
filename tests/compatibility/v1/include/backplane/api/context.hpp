#pragma once

#include <chrono>

#include <backplane/api/compiled_model.hpp>
#include <backplane/api/port_value.hpp>

namespace backplane {

/// One caller's bindings and working memory. Destroying it cancels a run in progress and waits for it.
class Context {
public:
    /// Receives the failure, or null. What it throws is ignored.
    using Completion = std::function<void(const Error* failure)>;

    explicit Context(const CompiledModel& compiled)
        : handle_(detail::receive<bp_context*>(bp_context_create, compiled.get())) {}
    [[nodiscard]] bp_context* get() const { return handle_.get(); }

    void bind_input(const std::string& name, const Tensor& tensor) {
        call_checked(bp_context_bind_input, get(), name.c_str(), tensor.get());
    }
    void bind_input(const std::string& name, const PortValue& value) {
        call_checked(bp_context_bind_value, get(), name.c_str(), value.get());
    }
    /// The tensor may overlap inputs, but no other output.
    void bind_output(const std::string& name, const Tensor& tensor) {
        call_checked(bp_context_bind_output, get(), name.c_str(), tensor.get());
    }
    void unbind_output(const std::string& name) {
        call_checked(bp_context_bind_output, get(), name.c_str(), nullptr);
    }

    /// Lets go of all bound tensors, and of the latest outputs.
    void unbind() { call_checked(bp_context_unbind, get()); }

    /// The shape that an output has for the bound inputs. Throws if only running the model can tell.
    [[nodiscard]] Sizes output_shape(const std::string& name) {
        const char* text = name.c_str();
        const auto type =
            detail::receive<bp_tensor_type>(bp_context_output_types, get(), bp_strings{&text, 1});
        return {type.shape, type.shape + type.rank};
    }
    /// Compiles all that a run with the bound inputs needs.
    void warm_up(const Monitor& monitor = {}) {
        const bp_monitor watcher = monitor.to_c();
        call_checked(bp_context_warm_up, get(), &watcher);
    }

    /// Runs then queue the device's work on a stream of its driver, after what the caller has queued there.
    void use_stream(const Device& device, void* stream) {
        call_checked(bp_context_use_stream, get(), device.get(), stream);
    }

    /// Runs then use the caller's threads. Null gives them back to the runtime's.
    void use_executor(const bp_executor* executor) { call_checked(bp_context_use_executor, get(), executor); }

    /// Later runs that take longer throw `ErrorCode::timed_out`. Zero is no limit.
    void set_timeout(std::chrono::duration<double> timeout) {
        call_checked(bp_context_set_timeout, get(), timeout.count());
    }

    /// For a model from `Model::carrying`.
    void reset_state() { call_checked(bp_context_reset_state, get()); }

    void run() { call_checked(bp_context_run, get()); }
    /// The bound tensor, or else a host tensor that later runs leave alone.
    [[nodiscard]] Tensor output(const std::string& name) const {
        return Tensor(detail::receive<bp_tensor*>(bp_context_get_output, get(), name.c_str()));
    }
    [[nodiscard]] PortValue output_value(const std::string& name) const {
        return PortValue(detail::receive<bp_value*>(bp_context_get_value, get(), name.c_str()));
    }

    /// Runs on the context's own thread, where `completion` is then called.
    void start(Completion completion = {}) {
        auto pending = completion ? std::make_unique<Completion>(std::move(completion)) : nullptr;
        call_checked(bp_context_start, get(), pending ? complete : nullptr, pending.get());
        [[maybe_unused]] const Completion* owned_by_the_run = pending.release();
    }
    [[nodiscard]] bool is_done() const { return detail::receive<std::int32_t>(bp_context_poll, get()) != 0; }
    /// Throws the failure of the latest started run.
    void wait() { call_checked(bp_context_wait, get()); }
    /// Any thread may call this.
    void cancel() { call_checked(bp_context_cancel, get()); }

private:
    static void complete(void* pending, bp_code code, const char* message) noexcept {
        const std::unique_ptr<Completion> completion(static_cast<Completion*>(pending));
        guarded(nullptr, [&] {
            const Error failure(static_cast<ErrorCode>(code), message);
            (*completion)(code == BP_OK ? nullptr : &failure);
        });
    }

    detail::UniqueHandle<bp_context, bp_context_release> handle_;
};

}  // namespace backplane
