#include "wasm/engine.hpp"

#include <sys/utsname.h>

namespace backplane::wasm {

WantedLibrary Wasmtime::wanted() {
    utsname system{};
    uname(&system);
    // From Backplane's wheel to Wasmtime's.
    const std::string beside =
        concatenate("$ORIGIN/../../../../wasmtime/linux-", system.machine, "/_libwasmtime.so");
    return {"Wasmtime", "BACKPLANE_WASMTIME", {"libwasmtime.so", beside}, "Install Wasmtime's C library"};
}

Wasmtime::Wasmtime() {
    const SharedLibrary library(wanted());
#define BACKPLANE_FIND(name, theirs, result, parameters) library.find(name, #theirs);
    BACKPLANE_WASMTIME_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
}

void Wasmtime::check(ErrorCode code, std::string_view action, Handle error, Handle trap) const {
    if (error == nullptr && trap == nullptr) return;
    const Owned failure = error != nullptr ? Owned(error, delete_error) : Owned(trap, delete_trap);
    Text text;
    (error != nullptr ? error_text : trap_text)(failure.get(), &text);
    const std::unique_ptr<Text, void (*)(Text*)> owned(&text, delete_text);
    // The cause is on the last line, after a backtrace.
    std::string_view cause(text.data, text.size);
    cause = cause.substr(0, cause.find_last_not_of(std::string_view("\n \0", 3)) + 1);
    cause.remove_prefix(cause.find_last_of('\n') + 1);
    cause.remove_prefix(std::min(cause.find_first_not_of(" 0123456789:"), cause.size()));
    fail(code, "Wasmtime could not ", action, ": ", cause);
}

Engine::Engine() {
    Handle config = new_config();
    allow_threads(config, true);
    allow_shared_memory(config, true);
    compile_in_parallel(config, false);  // It would start a pool of threads beside the host's.
    handle_.reset(new_engine(config));
    if (!handle_) fail(ErrorCode::unavailable, "Wasmtime did not start");
}

}  // namespace backplane::wasm
