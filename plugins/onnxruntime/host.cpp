#include "host.hpp"

#include <atomic>

namespace backplane::ort {
namespace {

std::atomic<const OrtLogger*> default_logger = nullptr;
thread_local const OrtLogger* session_logger = nullptr;

OrtLoggingLevel severity_of(LogLevel level) {
    switch (level) {
        case LogLevel::debug: return ORT_LOGGING_LEVEL_VERBOSE;
        case LogLevel::info: return ORT_LOGGING_LEVEL_INFO;
        case LogLevel::warning: return ORT_LOGGING_LEVEL_WARNING;
        default: return ORT_LOGGING_LEVEL_ERROR;
    }
}

OrtErrorCode code_of(bp_code code) {
    switch (code) {
        case BP_INVALID_ARGUMENT: return ORT_INVALID_ARGUMENT;
        case BP_UNSUPPORTED: return ORT_NOT_IMPLEMENTED;
        case BP_INVALID_MODEL: return ORT_INVALID_GRAPH;
        // After ORT_EP_FAIL, its Python layer runs the model again on its own provider, with no limit.
        case BP_TIMED_OUT: return ORT_FAIL;
        default: return ORT_EP_FAIL;
    }
}

}  // namespace

LoggingTo::LoggingTo(const OrtLogger* logger) : before_(std::exchange(session_logger, logger)) {}

LoggingTo::~LoggingTo() {
    session_logger = before_;
}

void set_default_logger(const OrtLogger* logger) {
    default_logger = logger;
}

void log(LogLevel level, std::string_view message) {
    const OrtLogger* logger = session_logger != nullptr ? session_logger : default_logger.load();
    if (logger == nullptr) return;
    const Ort::Status ignored(Ort::GetApi().Logger_LogMessage(
        logger, severity_of(level), std::string(message).c_str(), "backplane", 0, provider_name));
}

OrtStatus* status_of_current_exception() noexcept {
    StringSink sink;
    const bp_code code = report_current_exception(sink.sink());
    std::string message;
    guarded(nullptr, [&] { message = "Backplane: " + sink.take(); });
    return Ort::GetApi().CreateStatus(code_of(code), message.c_str());
}

}  // namespace backplane::ort
