#pragma once

#include <backplane/c/onnx_export.h>
#include <backplane/graph/flat_writer.hpp>
#include <backplane/record_transport.hpp>
#include <backplane/sdk/host.hpp>
#include <backplane/sdk/provider.hpp>

// For plugins whose compiler reads ONNX. See docs/subgraph-as-onnx.md.

namespace backplane {

/// What one node becomes in ONNX.
struct OnnxForm {
    std::vector<std::string> operators;  ///< Sorted, such as "Conv" or "com.example.Name". May be empty.
    std::string refusal;                 ///< If not empty: why the node cannot be written.
};

void describe_fields(RecordOf<OnnxForm> auto& form, auto& field) {
    field("operators", form.operators);
    field("refusal", form.refusal);
}

/// The host's writer of standard ONNX, as `bp_onnx_table` describes it. Any thread may use it.
class OnnxExport {
public:
    explicit OnnxExport(const Host& host)
        : table_(host.find_extension<bp_onnx_table>(BP_ONNX_EXTENSION, BP_ONNX_VERSION)) {
        if (table_ == nullptr) {
            fail(ErrorCode::unavailable, "this host cannot write subgraphs as ONNX. Use a newer Backplane.");
        }
    }

    /// The bytes of a model file.
    [[nodiscard]] std::string write(const Graph& graph) const {
        StringSink model;
        call_checked(table_->write, FlatGraph(graph).get(), model.sink());
        return model.take();
    }

    /// One form for each node of `graph`.
    [[nodiscard]] std::vector<OnnxForm> describe(const Graph& graph) const {
        RecordReader reader;
        call_checked(table_->describe, FlatGraph(graph).get(), reader.writer());
        return reader.field<std::vector<OnnxForm>>("nodes");
    }

private:
    const bp_onnx_table* table_;
};

/// A provider that takes the nodes which become only operators of its list, and asks for the pieces of other
/// composites. Its `compile` hands `onnx().write(subgraph)` to the vendor's compiler.
class OnnxProvider : public CustomHardwareProvider {
public:
    OnnxProvider(const Host& host, std::set<std::string> operators)
        : onnx_(host), operators_(std::move(operators)) {}

    /// Asked only about nodes that pass the list. Override it for further limits, such as data types.
    [[nodiscard]] Support supports(const Graph&, const Node&, const CompilationOptions&) const override {
        return Support::native();
    }

    [[nodiscard]] std::vector<Support> supports_each(const Graph& graph,
                                                     const CompilationOptions& options) const override {
        std::vector<Support> answers;
        for (const OnnxForm& form : onnx_.describe(graph)) {
            const Node& node = graph.nodes.at(answers.size());
            if (node.op == Op::constant) {
                answers.push_back(Support::native());
            } else if (std::string reason = objection_to(form); !reason.empty()) {
                answers.push_back(is_composite(node.op) ? Support::decompose()
                                                        : Support::no(std::move(reason)));
            } else {
                answers.push_back(supports(graph, node, options));
            }
        }
        return answers;
    }

    /// Asks again, because a node at a subgraph's edge can need an operator more than it did in the whole.
    [[nodiscard]] GroupSupport supports_group(const Graph& subgraph,
                                              const CompilationOptions&) const override {
        for (const OnnxForm& form : onnx_.describe(subgraph)) {
            if (std::string reason = objection_to(form); !reason.empty()) return {0, std::move(reason)};
        }
        return {};
    }

protected:
    [[nodiscard]] const OnnxExport& onnx() const { return onnx_; }

private:
    [[nodiscard]] std::string objection_to(const OnnxForm& form) const {
        for (const std::string& name : form.operators) {
            if (!operators_.contains(name)) return "its compiler lacks the ONNX operator " + name;
        }
        return form.refusal;
    }

    OnnxExport onnx_;
    std::set<std::string> operators_;
};

}  // namespace backplane
