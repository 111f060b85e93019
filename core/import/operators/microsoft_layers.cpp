#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family microsoft_layer_operators() {
    return {};
}

}  // namespace backplane::core::lowering
