#include "api/handles.hpp"
#include "api/watched_terms.hpp"
#include "profiler/rendering.hpp"
#include "runtime/roof.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

Profiler& profiler_of(const bp_runtime* runtime) {
    return runtime_of(runtime)->profiler();
}

}  // namespace

bp_code bp_runtime_start_profile(bp_runtime* runtime, const char* session, const bp_sink* error) {
    return guarded(error, [&] { profiler_of(runtime).start(required_text(session, "session")); });
}

bp_code bp_runtime_stop_profile(bp_runtime* runtime, const char* session, const bp_sink* error) {
    return guarded(error, [&] { profiler_of(runtime).stop(required_text(session, "session")); });
}

bp_code bp_runtime_reset_profile(bp_runtime* runtime, const char* session, const bp_sink* error) {
    return guarded(error, [&] {
        if (session == nullptr) return profiler_of(runtime).forget_all();
        profiler_of(runtime).forget(session);
    });
}

bp_code bp_runtime_profile(const bp_runtime* runtime, const char* session, const bp_record_writer* writer,
                           const bp_sink* error) {
    return give_record(writer, error, [&] {
        return summarize(profiler_of(runtime).recording(required_text(session, "session"), false));
    });
}

bp_code bp_runtime_render_profile(const bp_runtime* runtime, const char* session, bp_profile_format format,
                                  const bp_sink* bytes, const bp_sink* error) {
    return guarded(error, [&] {
        const bp_sink sink = checked_sink(bytes);
        if (format != BP_PROFILE_TRACE && format != BP_PROFILE_HTML)
            fail(ErrorCode::invalid_argument, "profile format ", format, " is not known");
        const Recording recording = profiler_of(runtime).recording(required_text(session, "session"), true);
        write_to(&sink, format == BP_PROFILE_TRACE ? render_trace(recording) : render_page(recording));
    });
}

bp_code bp_runtime_measure(bp_runtime* runtime, const char* device, int32_t keep, const bp_monitor* monitor,
                           const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] {
        const std::shared_ptr<Runtime>& host = runtime_of(runtime);
        const HardwareDevice found = host->registry().resolve(required_text(device, "device")).front();
        const WatchedTerms terms(CompileTerms::Mode::allowed, host->executor(), monitor);
        const Roof roof = measure_roof(host, found, terms.get());
        host->registry().roofs().remember(found, roof);
        if (keep != 0) host->registry().roofs().keep(found, roof);
        return roof;
    });
}
