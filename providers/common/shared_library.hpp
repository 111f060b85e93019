#pragma once

#include <backplane/error.hpp>
#include <backplane/records.hpp>

namespace backplane {

/// The file that the environment's `variable` names, or else the first of `names` that loads.
struct WantedLibrary {
    const char* what;
    const char* variable;
    std::vector<std::string> names;
    const char* advice;
    bool is_optional = false;
};

/// A library that is opened at run time and stays loaded, since drivers leave threads and exit handlers
/// behind.
class SharedLibrary {
public:
    /// Fails with `ErrorCode::unavailable` and the advice.
    explicit SharedLibrary(const WantedLibrary& wanted);

    template <typename Function>
    void find(Function*& function, const char* name) const {
        if (!find_if_there(function, name)) fail(ErrorCode::unavailable, path_, " has no function ", name);
    }
    template <typename Function>
    bool find_if_there(Function*& function, const char* name) const {
        function = reinterpret_cast<Function*>(address_of(name));
        return function != nullptr;
    }

private:
    [[nodiscard]] void* address_of(const char* name) const;

    void* handle_ = nullptr;
    std::string path_;
};

/// Opens it too, since only that tells whether it can be.
Lookup look_for(const WantedLibrary& wanted);

}  // namespace backplane
