#include "import/lowering/repeat.hpp"

#include "import/lowering/node_context.hpp"

namespace backplane::core::lowering {

Iteration repeat(const Dim&, const Tensors&, const Step&) {
    refuse("a loop");
}

}  // namespace backplane::core::lowering
