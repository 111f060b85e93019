#include "export/extension.hpp"

#include <backplane/graph/flat_reader.hpp>
#include <backplane/sdk/onnx.hpp>

#include "export/translation.hpp"

namespace backplane::core::exporting {
namespace {

bp_code write(const bp_flat_graph* graph, const bp_sink* model, const bp_sink* error) {
    return guarded(error, [&] {
        try {
            write_to(model, write_model(read_flat_graph(*graph)));
        } catch (const Error& failure) {
            fail(failure.code(), "the subgraph cannot be written as ONNX: ", failure.what());
        }
    });
}

bp_code describe(const bp_flat_graph* graph, const bp_record_writer* result, const bp_sink* error) {
    return guarded(error, [&] {
        std::vector<OnnxForm> forms;
        for (const auto& [operators, refusal] : describe_nodes(read_flat_graph(*graph))) {
            forms.push_back({{operators.begin(), operators.end()}, refusal});
        }
        write_field(*result, "nodes", forms);
    });
}

}  // namespace

const void* find_onnx_extension(void* /*context*/, const char* name, std::uint32_t version) {
    static constexpr bp_onnx_table table{sizeof(bp_onnx_table), write, describe};
    return std::string_view(name) == BP_ONNX_EXTENSION && version == BP_ONNX_VERSION ? &table : nullptr;
}

}  // namespace backplane::core::exporting
