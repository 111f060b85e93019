#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include <backplane/error.hpp>
#include <backplane/log_level.hpp>

namespace spdlog {
class logger;
}

namespace backplane::core {

using backplane::LogLevel;

/// Takes "debug", "info", "warning", "error" or "off".
LogLevel parse_log_level(std::string_view name);

/// Called by one thread at a time. The message has no line ending.
using LogSink = std::function<void(LogLevel, std::string_view message)>;

/// Cheap to copy, and usable from any thread. Without a sink it is silent.
class Logger {
public:
    Logger() = default;
    /// Passes on messages of level `least` and above.
    Logger(LogLevel least, LogSink sink);

    [[nodiscard]] bool is_enabled(LogLevel level) const { return level >= least_ && level < LogLevel::off; }

    /// Streams `parts` into one message, if the level is enabled.
    template <typename... Parts>
    void log(LogLevel level, const Parts&... parts) const {
        if (is_enabled(level)) write(level, concatenate(parts...));
    }
    void debug(const auto&... parts) const { log(LogLevel::debug, parts...); }
    void info(const auto&... parts) const { log(LogLevel::info, parts...); }
    void warning(const auto&... parts) const { log(LogLevel::warning, parts...); }
    void error(const auto&... parts) const { log(LogLevel::error, parts...); }

private:
    void write(LogLevel level, std::string_view message) const;

    LogLevel least_ = LogLevel::off;
    std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace backplane::core
