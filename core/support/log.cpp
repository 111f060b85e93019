#include "support/log.hpp"

#include <array>
#include <utility>

#include <spdlog/logger.h>
#include <spdlog/sinks/callback_sink.h>

namespace backplane::core {

static_assert(BP_LOG_DEBUG == SPDLOG_LEVEL_DEBUG && BP_LOG_INFO == SPDLOG_LEVEL_INFO &&
                  BP_LOG_WARNING == SPDLOG_LEVEL_WARN && BP_LOG_ERROR == SPDLOG_LEVEL_ERROR,
              "levels are converted by a cast");

LogLevel parse_log_level(std::string_view name) {
    constexpr auto levels = std::to_array<std::pair<std::string_view, LogLevel>>({
        {"debug", LogLevel::debug},
        {"info", LogLevel::info},
        {"warning", LogLevel::warning},
        {"error", LogLevel::error},
        {"off", LogLevel::off},
    });
    for (const auto& [level_name, level] : levels) {
        if (level_name == name) return level;
    }
    fail(ErrorCode::invalid_argument, "'", name,
         "' is not a log level. Use debug, info, warning, error or off.");
}

Logger::Logger(LogLevel least, LogSink sink) {
    if (!sink) return;
    auto forward = [sink = std::move(sink)](const spdlog::details::log_msg& message) {
        sink(static_cast<LogLevel>(message.level), {message.payload.data(), message.payload.size()});
    };
    least_ = least;
    logger_ = std::make_shared<spdlog::logger>(
        "backplane", std::make_shared<spdlog::sinks::callback_sink_mt>(std::move(forward)));
    logger_->set_level(spdlog::level::trace);
    // By default spdlog prints a sink's failure, and the library never prints on its own.
    logger_->set_error_handler([](const std::string&) {});
}

void Logger::write(LogLevel level, std::string_view message) const {
    logger_->log(static_cast<spdlog::level::level_enum>(level),
                 spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace backplane::core
