#pragma once

#include <set>
#include <string>

#include <backplane/error.hpp>

namespace backplane::core::exporting {

class UniqueNames {
public:
    /// A wish that is empty or taken gets a number.
    std::string take(const std::string& wish) {
        std::string name = wish;
        while (name.empty() || !taken_.insert(name).second) {
            name = concatenate(wish.empty() ? "value" : wish, '_', ++last_number_);
        }
        return name;
    }

private:
    std::set<std::string> taken_;
    std::size_t last_number_ = 0;
};

}  // namespace backplane::core::exporting
