#include "plugins/operators_proxy.hpp"

#include <backplane/graph/flat_reader.hpp>
#include <backplane/graph/flat_writer.hpp>

namespace backplane::core {
namespace {

/// Keeps exceptions on this side of the boundary until the graph is asked for.
struct Answer {
    std::optional<Graph> graph;
    std::exception_ptr failure;

    static void take(void* context, const bp_flat_graph* flat) noexcept {
        auto& self = *static_cast<Answer*>(context);
        try {
            if (flat != nullptr) self.graph = read_flat_graph(*flat);
        } catch (...) {
            self.failure = std::current_exception();
        }
    }
};

class OperatorsProxy final : public OperatorLibrary {
public:
    OperatorsProxy(const bp_operators_table& table, void* context, std::shared_ptr<const void> owner)
        : table_(read_sized(&table)), context_(context), owner_(std::move(owner)) {
        if (table_.list == nullptr) {
            fail(ErrorCode::invalid_argument, "the table of operators lacks its required entry `list`");
        }
    }

    OperatorList list() override { return receive_record<OperatorList>(table_.list, context_); }

    Graph define(const Graph& call, std::int64_t version) override {
        if (table_.define == nullptr) {
            fail(ErrorCode::invalid_argument, "the table of operators lists it, but has no entry `define`");
        }
        Answer answer;
        const bp_graph_sink sink{sizeof(bp_graph_sink), &answer, Answer::take};
        call_checked(table_.define, context_, FlatGraph(call).get(), version, &sink);
        if (answer.failure) std::rethrow_exception(answer.failure);
        if (!answer.graph) fail(ErrorCode::invalid_argument, "`define` succeeded, but gave no graph");
        return std::move(*answer.graph);
    }

private:
    bp_operators_table table_;
    void* context_;
    std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<OperatorLibrary> make_operators_proxy(const bp_operators_table& table, void* context,
                                                      std::shared_ptr<const void> owner) {
    return std::make_shared<OperatorsProxy>(table, context, std::move(owner));
}

}  // namespace backplane::core
