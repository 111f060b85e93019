#pragma once

#include <backplane/c/operators.h>
#include <backplane/graph/flat_reader.hpp>
#include <backplane/graph/flat_writer.hpp>
#include <backplane/sdk/operator_library.hpp>

namespace backplane::detail::exported {

/// The C table over the `OperatorLibrary` that `find` makes of a context. Null stands for an empty one.
template <OperatorLibrary* (*find)(void* context)>
constexpr bp_operators_table operators_table() {
    return {
        .struct_size = sizeof(bp_operators_table),
        .list =
            [](void* context, const bp_record_writer* result, const bp_sink* error) {
                return guarded(error, [&] {
                    if (OperatorLibrary* library = find(context)) write_record(*result, library->list());
                });
            },
        .define =
            [](void* context, const bp_flat_graph* call, std::int64_t version, const bp_graph_sink* answer,
               const bp_sink* error) {
                return guarded(error, [&] {
                    OperatorLibrary* library = find(context);
                    if (library == nullptr) fail(ErrorCode::not_found, "there are no custom operators");
                    answer->take(answer->context,
                                 FlatGraph(library->define(read_flat_graph(*call), version)).get());
                });
            },
    };
}

}  // namespace backplane::detail::exported
