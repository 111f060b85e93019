#include "common/shared_library.hpp"

#include <cstdlib>

#include <dlfcn.h>
#include <link.h>

namespace backplane {
namespace {

std::string path_of(void* handle) {
    const link_map* map = nullptr;
    return dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "the library";
}

/// Null if none loads.
void* open_library(const WantedLibrary& wanted, Lookup& lookup) {
    const char* chosen = secure_getenv(wanted.variable);
    const bool is_chosen = chosen != nullptr && *chosen != 0;
    lookup = {.what = wanted.what, .optional = wanted.is_optional};
    if (!is_chosen) lookup.places.push_back(concatenate(wanted.variable, " (not set)"));
    std::string first_cause;
    for (const std::string& name : is_chosen ? std::vector<std::string>{chosen} : wanted.names) {
        lookup.places.push_back(
            concatenate(is_chosen ? concatenate(wanted.variable, '=') : "", name,
                        name.find('/') == std::string::npos ? " on the library path" : ""));
        if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
            lookup.found = path_of(handle);
            return handle;
        }
        // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
        if (const std::string cause = dlerror(); first_cause.empty()) first_cause = cause;
    }
    lookup.problem =
        is_chosen ? concatenate(wanted.variable, " names a library that cannot be loaded: ", first_cause)
                  : first_cause;
    lookup.advice = is_chosen ? "Correct the variable, or unset it"
                              : concatenate(wanted.advice, ", or give its path in ", wanted.variable);
    return nullptr;
}

}  // namespace

SharedLibrary::SharedLibrary(const WantedLibrary& wanted) {
    Lookup lookup;
    handle_ = open_library(wanted, lookup);
    if (handle_ == nullptr) fail(ErrorCode::unavailable, lookup.problem, ". ", lookup.advice, '.');
    path_ = lookup.found;
}

void* SharedLibrary::address_of(const char* name) const {
    return dlsym(handle_, name);
}

Lookup look_for(const WantedLibrary& wanted) {
    Lookup lookup;
    open_library(wanted, lookup);
    return lookup;
}

}  // namespace backplane
