#pragma once

#include <backplane/c/options.h>

namespace backplane {

enum class LogLevel : bp_log_level {
    debug = BP_LOG_DEBUG,
    info = BP_LOG_INFO,
    warning = BP_LOG_WARNING,
    error = BP_LOG_ERROR,
    off = BP_LOG_OFF,
};

}  // namespace backplane
