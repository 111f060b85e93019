#pragma once

#include "arguments.hpp"

namespace backplane::cli {

/// One line for a shell that runs only this check, with the same options, from any working directory.
class Replay {
public:
    Replay(const SharedArguments& shared, const ConformArguments& arguments, const std::string& device);

    [[nodiscard]] std::string of(const std::string& check) const;

private:
    void add(std::string_view flag, const std::string& value);

    std::string command_;
};

}  // namespace backplane::cli
