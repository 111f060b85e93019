#pragma once

#include <algorithm>
#include <cstring>
#include <new>
#include <string>
#include <string_view>

#include <backplane/c/record.h>
#include <backplane/error.hpp>

// What C++ on either side of a C boundary needs: sinks, errors and size-prefixed structs.

namespace backplane {

/// `sink` may be null.
inline void write_to(const bp_sink* sink, std::string_view bytes) noexcept {
    if (sink != nullptr && !bytes.empty()) sink->write(sink->context, bytes.data(), bytes.size());
}

/// Collects what is written to a `bp_sink`. It allocates nothing until something is.
class StringSink {
public:
    StringSink() = default;
    StringSink(const StringSink&) = delete;
    StringSink& operator=(const StringSink&) = delete;

    [[nodiscard]] const bp_sink* sink() const { return &sink_; }
    [[nodiscard]] std::string take() {
        if (exhausted_) throw std::bad_alloc();
        return std::move(text_);
    }

private:
    static void append(void* context, const void* data, std::size_t size) noexcept {
        auto& self = *static_cast<StringSink*>(context);
        try {
            self.text_.append(static_cast<const char*>(data), size);
        } catch (...) {
            self.exhausted_ = true;
        }
    }

    bp_sink sink_{sizeof(bp_sink), this, append};
    std::string text_;
    bool exhausted_ = false;
};

/// Inside a `catch`: writes the exception's message to `error`, and returns its code.
inline bp_code report_current_exception(const bp_sink* error) noexcept {
    try {
        throw;
    } catch (const Error& failure) {
        return bp_fail(error, static_cast<bp_code>(failure.code()), failure.what());
    } catch (const std::bad_alloc&) {
        return bp_fail(error, BP_OUT_OF_MEMORY, "out of host memory");
    } catch (const std::exception& failure) {
        return bp_fail(error, BP_INTERNAL, failure.what());
    } catch (...) {
        return bp_fail(error, BP_INTERNAL, "an exception of an unknown type was thrown");
    }
}

/// Runs the body of a C entry, turning whatever it throws into a code and a message.
template <typename Body>
bp_code guarded(const bp_sink* error, const Body& body) noexcept {
    try {
        body();
        return BP_OK;
    } catch (...) {
        return report_current_exception(error);
    }
}

/// The reverse of `guarded`: calls `entry(arguments..., error)` and throws its failure as an `Error`.
template <typename Entry, typename... Arguments>
void call_checked(const Entry& entry, Arguments... arguments) {
    StringSink error;
    const bp_code code = entry(arguments..., error.sink());
    if (code == BP_OK) return;
    const std::string message = error.take();
    if (message.empty()) fail(static_cast<ErrorCode>(code), "failed with code ", code, " and no message");
    throw Error(static_cast<ErrorCode>(code), message);
}

/// Copies a peer's size-prefixed struct, which may be older and smaller or newer and larger than
/// ours. Fields that the peer does not have, or all if `theirs` is null, keep their `defaults`.
template <typename Struct>
Struct read_sized(const Struct* theirs, Struct defaults = {}) {
    if (theirs != nullptr) std::memcpy(&defaults, theirs, std::min(theirs->struct_size, sizeof(Struct)));
    defaults.struct_size = sizeof(Struct);
    return defaults;
}

}  // namespace backplane
