#pragma once

#include "subgraph.hpp"

namespace backplane::ort {

/// Backplane in one session: it claims groups of nodes, and compiles each to a `Subgraph`.
class Provider : public OrtEp {
public:
    /// Throws if a device cannot start, or does not honour an option.
    explicit Provider(Session session);

private:
    void check_options() const;
    [[nodiscard]] SupportReport ask(const ModelBuilder& builder, std::vector<std::size_t> withheld) const;
    void claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const;
    /// Sets `context_node` if the session writes an EPContext model.
    std::unique_ptr<Subgraph> compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused,
                                      OrtNode*& context_node) const;

    Session session_;
};

}  // namespace backplane::ort
