#include "common/shared_library.hpp"

#include <cstdlib>

#include <dlfcn.h>

namespace backplane {

SharedLibrary::SharedLibrary(const char* variable, std::initializer_list<const char*> names,
                             std::string_view advice) {
    const auto open = [&](const char* name) {
        name_ = name;
        handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
        return handle_ != nullptr;
    };
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    const auto cause = [] { return std::string(dlerror()); };
    if (const char* chosen = secure_getenv(variable); chosen != nullptr && *chosen != 0) {
        if (!open(chosen))
            fail(ErrorCode::unavailable, variable, " names a library that cannot be loaded: ", cause());
        return;
    }
    std::string first_cause;
    for (const char* name : names) {
        if (open(name)) return;
        if (first_cause.empty()) first_cause = cause();
    }
    fail(ErrorCode::unavailable, first_cause, ". ", advice, ", or give its path in ", variable, '.');
}

void* SharedLibrary::address_of(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail(ErrorCode::unavailable, name_, " has no function ", name);
    return address;
}

}  // namespace backplane
