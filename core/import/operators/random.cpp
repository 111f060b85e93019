#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family random_operators() {
    return {};
}

}  // namespace backplane::core::lowering
