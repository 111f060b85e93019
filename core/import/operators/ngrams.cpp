#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

Family ngram_operators() {
    return {};
}

}  // namespace backplane::core::lowering
