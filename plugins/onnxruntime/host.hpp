#pragma once

#include <onnxruntime_cxx_api.h>

#include <backplane/backplane.hpp>

// What ONNX Runtime lends and expects: its log, and errors as statuses.

namespace backplane::ort {

inline constexpr const char* provider_name = "BackplaneExecutionProvider";

/// While it lives, what this thread logs goes to a session's logger.
class LoggingTo {
public:
    explicit LoggingTo(const OrtLogger* logger);
    LoggingTo(const LoggingTo&) = delete;
    LoggingTo& operator=(const LoggingTo&) = delete;
    ~LoggingTo();

private:
    const OrtLogger* before_;
};

/// For all other threads. Null drops their messages.
void set_default_logger(const OrtLogger* logger);
void log(LogLevel level, std::string_view message);

/// Inside a `catch`.
OrtStatus* status_of_current_exception() noexcept;

/// Runs the body of an entry that ONNX Runtime calls.
template <typename Body>
OrtStatus* as_status(const Body& body) noexcept {
    try {
        body();
        return nullptr;
    } catch (...) {
        return status_of_current_exception();
    }
}

}  // namespace backplane::ort
