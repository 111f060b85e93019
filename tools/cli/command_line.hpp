#pragma once

#include <functional>
#include <stdexcept>

namespace backplane::cli {

class WrongUsage : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Does the work, and returns false if its report shows a mismatch.
using Command = std::function<bool()>;

/// Throws `WrongUsage`. If the words ask for help or the version, it prints that and leaves nothing to do.
Command parse_command_line(int count, char** words);

}  // namespace backplane::cli
