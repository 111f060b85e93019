#pragma once

#include <string>

// A saved kernel names the release that wrote it. Its layout and its code follow the generators', so they can
// change while the number of its own format stays.

namespace backplane {

std::string this_release();
/// Fails with `ErrorCode::incompatible_version` for another.
void expect_this_release(const std::string& saved_by);

}  // namespace backplane
