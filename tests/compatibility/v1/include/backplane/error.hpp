#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include <backplane/c/common.h>

namespace backplane {

enum class ErrorCode : bp_code {
    invalid_argument = BP_INVALID_ARGUMENT,
    not_found = BP_NOT_FOUND,
    unsupported = BP_UNSUPPORTED,
    unavailable = BP_UNAVAILABLE,
    incompatible_version = BP_INCOMPATIBLE_VERSION,
    invalid_model = BP_INVALID_MODEL,
    out_of_memory = BP_OUT_OF_MEMORY,
    compile_failed = BP_COMPILE_FAILED,
    device_lost = BP_DEVICE_LOST,
    cancelled = BP_CANCELLED,
    io_failed = BP_IO_FAILED,
    internal = BP_INTERNAL,
    mismatch = BP_MISMATCH,
    timed_out = BP_TIMED_OUT,
};

/// The one exception of the C++ layers. It crosses a C boundary as its code and message.
class Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

    [[nodiscard]] ErrorCode code() const noexcept { return code_; }

private:
    ErrorCode code_;
};

namespace detail {

/// Erases a printable value's type, so that each message costs little code and compile time.
struct TextPart {
    const void* value;
    void (*print)(std::ostream&, const void*);
};

template <typename T>
void print_as(std::ostream& out, const void* value) {
    out << *static_cast<const T*>(value);
}

inline void print_characters(std::ostream& out, const void* characters) {
    out << static_cast<const char*>(characters);
}

template <typename T>
TextPart text_part(const T& value) {
    if constexpr (std::is_array_v<T>) {
        return {static_cast<const char*>(value), print_characters};
    } else {
        return {static_cast<const void*>(&value), print_as<T>};
    }
}

[[gnu::noinline]] inline std::string join_parts(std::initializer_list<TextPart> parts) {
    std::ostringstream text;
    text.exceptions(std::ios::badbit);  // Out of memory, a stream would silently drop the rest.
    text.imbue(std::locale::classic());
    for (const TextPart& part : parts) part.print(text, part.value);
    return text.str();
}

}  // namespace detail

/// Streams `parts` into one string. Public headers avoid <format>, which GCC 12 lacks.
template <typename... Parts>
std::string concatenate(const Parts&... parts) {
    return detail::join_parts({detail::text_part(parts)...});
}

template <typename... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
    throw Error(code, concatenate(parts...));
}

}  // namespace backplane
