#include "commands.hpp"

namespace backplane::cli {

bool new_plugin(const SharedArguments& /*shared*/, const NewPluginArguments& /*arguments*/) {
    fail(ErrorCode::unsupported, "this command is not implemented");
}

}  // namespace backplane::cli
