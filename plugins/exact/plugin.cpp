#include <backplane/sdk.hpp>

#include "exact.hpp"

namespace {

backplane::Operators make_operators() {
    backplane::Operators operators;
    exact::add_padic_operators(operators);
    exact::add_sheaf_operators(operators);
    return operators;
}

}  // namespace

BACKPLANE_EXPORT_PLUGIN(backplane::OperatorsOnly<make_operators>);
