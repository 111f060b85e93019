#pragma once

#include <backplane/api/profile_records.hpp>

namespace backplane::cli {

/// The `top` most expensive, with their time in one run.
void print_operations(const Profile& profile, std::size_t top);

void print_profile(const Profile& profile, std::size_t top);

}  // namespace backplane::cli
