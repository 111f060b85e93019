#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family microsoft_quantization_operators() {
    return {};
}

}  // namespace backplane::core::lowering
