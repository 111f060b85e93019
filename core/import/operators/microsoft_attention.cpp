#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family microsoft_attention_operators() {
    return {};
}

}  // namespace backplane::core::lowering
