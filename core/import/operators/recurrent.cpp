#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family recurrent_operators() {
    return {};
}

}  // namespace backplane::core::lowering
