#include "conformance/graphs.hpp"
#include "conformance/groups.hpp"
#include "conformance/offer.hpp"

namespace backplane::core::conformance {
namespace {

void check_layers(DataType type, Rig& rig) {
    bool computed = false;
    for (const Trial& trial : layer_trials(type, rig))
        computed = attempt(rig, trial, Demand::any_node).computed || computed;
    if (!computed) skip(concatenate("it takes no part of these layers in ", type));
}

void check_chains(DataType type, Rig& rig) {
    constexpr int chains = 6;
    bool computed = false;
    for (int i = 0; i < chains; ++i) {
        const std::optional<Trial> chain = random_chain(type, rig);
        computed = (chain && attempt(rig, *chain, Demand::any_node).computed) || computed;
    }
    if (!computed) skip(concatenate("it takes no step of these chains in ", type));
}

}  // namespace

Checks graph_checks() {
    Checks checks;
    for (const auto& [name, check] : {std::pair{"layers", &check_layers}, {"chains", &check_chains}}) {
        for (const DataType type :
             {DataType::i8, DataType::i32, DataType::f16, DataType::bf16, DataType::f32})
            checks.push_back(
                plain_check(concatenate("graphs/", name, '/', type), std::bind_front(check, type)));
    }
    return checks;
}

}  // namespace backplane::core::conformance
