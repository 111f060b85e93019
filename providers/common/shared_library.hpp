#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include <backplane/error.hpp>

namespace backplane {

/// A library that is opened at run time and stays loaded, since drivers leave threads and exit handlers
/// behind.
class SharedLibrary {
public:
    /// Opens the file that the environment's `variable` names, or else the first of `names` that loads.
    /// Fails with `ErrorCode::unavailable` and `advice`.
    SharedLibrary(const char* variable, std::initializer_list<const char*> names, std::string_view advice);

    template <typename Function>
    void find(Function*& function, const char* name) const {
        function = reinterpret_cast<Function*>(address_of(name));
    }

private:
    [[nodiscard]] void* address_of(const char* name) const;

    void* handle_ = nullptr;
    std::string name_;
};

}  // namespace backplane
