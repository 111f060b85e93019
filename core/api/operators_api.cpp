#include "api/handles.hpp"
#include "plugins/operators_proxy.hpp"

using namespace backplane;
using namespace backplane::core;

bp_code bp_runtime_add_operators(bp_runtime* runtime, const bp_operators_table* operators, bp_loan loan,
                                 const bp_sink* error) {
    Loan lent(loan);
    return guarded(error, [&] {
        OperatorCatalog& catalog = runtime_of(runtime)->operators();
        catalog.add(make_operators_proxy(required(operators, "operators"), loan.context, lent.share()));
    });
}

bp_code bp_model_link(const bp_model* model, const bp_runtime* runtime, bp_model** linked,
                      const bp_sink* error) {
    return give_handle(linked, error,
                       [&] { return required(model, "model").model.link(runtime_of(runtime)->operators()); });
}
