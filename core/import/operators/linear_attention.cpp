#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family linear_attention_operators() {
    return {};
}

}  // namespace backplane::core::lowering
