#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family detection_operators() {
    return {};
}

}  // namespace backplane::core::lowering
