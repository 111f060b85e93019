#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family selection_operators() {
    return {};
}

}  // namespace backplane::core::lowering
