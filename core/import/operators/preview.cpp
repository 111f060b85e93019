#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family preview_operators() {
    return {};
}

}  // namespace backplane::core::lowering
