#include "common/release.hpp"

#include <backplane/error.hpp>

namespace backplane {

std::string this_release() {
    return BACKPLANE_VERSION;
}

void expect_this_release(const std::string& saved_by) {
    if (saved_by != this_release())
        fail(ErrorCode::incompatible_version, "the kernel is of another version of this plugin: ", saved_by,
             " saved it, and this is ", this_release());
}

}  // namespace backplane
