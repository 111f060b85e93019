#include "conformance/groups.hpp"

namespace backplane::core::conformance {

Check plain_check(std::string name, std::function<void(Rig&)> body) {
    const auto run = [body = std::move(body)](Rig& rig) {
        body(rig);
        return Outcome{};
    };
    return {.name = std::move(name),
            .run = [run](const Subject& subject) { return outcome_of(subject, run); }};
}

const std::vector<Check>& all_checks() {
    static const Checks all = [] {
        Checks checks;
        for (const auto group :
             {operation_checks, graph_checks, operator_checks, memory_checks, queue_checks, thread_checks,
              lifecycle_checks, serialization_checks, claim_checks, profiler_checks}) {
            std::ranges::move(group(), std::back_inserter(checks));
        }
        return checks;
    }();
    return all;
}

}  // namespace backplane::core::conformance
