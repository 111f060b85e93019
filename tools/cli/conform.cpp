#include "commands.hpp"

namespace backplane::cli {

bool conform(const SharedArguments& /*shared*/, const ConformArguments& /*arguments*/) {
    fail(ErrorCode::unsupported, "this command is not implemented");
}

}  // namespace backplane::cli
