#include "api/handles.hpp"
#include "api/watched_terms.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

Context& idle(const bp_context* handle) {
    return required(handle, "context").context.idle();
}

/// For a call that `bp_context_cancel` can end: earlier requests were not meant for it.
Context& idle_and_uncancelled(const bp_context* handle) {
    Context& context = idle(handle);
    context.interruption().forget_request();
    return context;
}

}  // namespace

bp_code bp_context_create(const bp_compiled_model* compiled, bp_context** context, const bp_sink* error) {
    return give_handle(context, error, [&] { return AsyncContext(model_of(compiled)); });
}

void bp_context_release(bp_context* context) {
    release_handle(context);
}

bp_code bp_context_bind_input(bp_context* context, const char* name, const bp_tensor* tensor,
                              const bp_sink* error) {
    return guarded(error, [&] { idle(context).bind_input(required_text(name, "name"), tensor_of(tensor)); });
}

bp_code bp_context_bind_value(bp_context* context, const char* name, const bp_value* value,
                              const bp_sink* error) {
    return guarded(error, [&] { idle(context).bind_value(required_text(name, "name"), value_of(value)); });
}

bp_code bp_context_bind_output(bp_context* context, const char* name, bp_tensor* tensor,
                               const bp_sink* error) {
    return guarded(error, [&] {
        idle(context).bind_output(required_text(name, "name"),
                                  tensor != nullptr ? tensor_of(tensor) : nullptr);
    });
}

bp_code bp_context_output_types(bp_context* context, bp_strings names, bp_tensor_type* types,
                                const bp_sink* error) {
    return guarded(error, [&] {
        const auto outputs = required_array(names.items, names.count, "names");
        for (const char* name : outputs) required_text(name, "name");
        if (!outputs.empty()) idle_and_uncancelled(context).output_types(outputs, &required(types, "types"));
    });
}

bp_code bp_context_warm_up(bp_context* context, const bp_monitor* monitor, const bp_sink* error) {
    return guarded(error, [&] {
        Context& warmed = idle_and_uncancelled(context);
        warmed.warm_up(WatchedTerms(CompileTerms::Mode::warm_up, warmed.executor(), monitor).get());
    });
}

bp_code bp_context_use_stream(bp_context* context, const bp_device* device, void* stream,
                              const bp_sink* error) {
    return guarded(error, [&] { idle(context).use_stream(device_of(device), stream); });
}

bp_code bp_context_use_executor(bp_context* context, const bp_executor* executor, const bp_sink* error) {
    return guarded(error, [&] { idle(context).use_executor(executor); });
}

bp_code bp_context_set_timeout(bp_context* context, double seconds, const bp_sink* error) {
    return guarded(error, [&] { idle(context).interruption().set_timeout(seconds); });
}

bp_code bp_context_unbind(bp_context* context, const bp_sink* error) {
    return guarded(error, [&] { idle(context).unbind(); });
}

bp_code bp_context_reset_state(bp_context* context, const bp_sink* error) {
    return guarded(error, [&] { idle(context).reset_state(); });
}

bp_code bp_context_run(bp_context* context, const bp_sink* error) {
    return guarded(error, [&] { idle_and_uncancelled(context).run(); });
}

bp_code bp_context_get_output(const bp_context* context, const char* name, bp_tensor** tensor,
                              const bp_sink* error) {
    return give_handle(tensor, error, [&] { return idle(context).output(required_text(name, "name")); });
}

bp_code bp_context_get_value(const bp_context* context, const char* name, bp_value** value,
                             const bp_sink* error) {
    return give_handle(value, error, [&] { return idle(context).output_value(required_text(name, "name")); });
}

bp_code bp_context_start(bp_context* context, bp_completion completion, void* argument,
                         const bp_sink* error) {
    return guarded(error, [&] { required(context, "context").context.start(completion, argument); });
}

bp_code bp_context_poll(const bp_context* context, int32_t* done, const bp_sink* error) {
    return guarded(error,
                   [&] { required(done, "done") = required(context, "context").context.is_done() ? 1 : 0; });
}

bp_code bp_context_wait(bp_context* context, const bp_sink* error) {
    return guarded(error, [&] { required(context, "context").context.wait(); });
}

bp_code bp_context_cancel(bp_context* context, const bp_sink* error) {
    return guarded(error, [&] { required(context, "context").context.cancel(); });
}
