#pragma once

#include <backplane/api/builder.hpp>
#include <backplane/api/compiled_model.hpp>
#include <backplane/api/support_records.hpp>

namespace backplane {

/// See `bp_support_query`.
struct SupportQuery {
    std::vector<std::size_t> withheld = {};
    bool only_tensors_cross = false;
};

/// Which nodes the devices take, and in which groups. It compiles nothing.
inline SupportReport support_of(const Runtime& runtime, const ModelBuilder& builder,
                                const SupportQuery& query = {}, const Placement& placement = {},
                                const CompilationOptions& options = {}) {
    const bp_support_query asked{sizeof(bp_support_query), query.withheld.data(), query.withheld.size(),
                                 query.only_tensors_cross ? 1 : 0};
    return receive_record<SupportReport>(bp_builder_support, builder.get(), runtime.get(), &asked,
                                         detail::CPlacement(placement).get(), COptions(options).get());
}

}  // namespace backplane
