#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family linear_algebra_operators() {
    return {};
}

}  // namespace backplane::core::lowering
