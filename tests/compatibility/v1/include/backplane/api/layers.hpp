#pragma once

#include <backplane/api/builder.hpp>

namespace backplane {

enum class Aggregation : std::uint8_t { sum, mean, min, max };
enum class Activation : std::uint8_t { relu, leaky_relu, elu, gelu, sigmoid, tanh };

// Tensors are referred to by name, and an empty name leaves one out. Weights are [inputs, outputs].

struct GraphConvolution {
    std::string weights;
    std::string bias = {};
    std::string edge_weights = {};
    bool self_loops = true;  ///< Gives each node exactly one loop.
};

struct GraphAttention {
    std::string weights;
    std::string source_attention;  ///< [heads, features of a head], like the next.
    std::string target_attention;
    std::string bias = {};
    bool concat = true;  ///< Otherwise the heads are averaged.
    bool self_loops = true;
    double negative_slope = 0.2;
};

struct Normalization {
    std::string scale;
    std::string bias = {};
    double epsilon = 1e-5;
};

/// Rows that belong together, as the nodes of one graph in a batch do, or the edges to one node.
struct Segments {
    std::string of_row;
    std::string count;
};

struct MatMulGradients {
    std::string left;
    std::string right;
};

/// Adds layers to a model. Each call returns the name of its result, which is also that of its node.
/// `edges` is [2, edges]: the sources, then the targets.
class Layers {
public:
    /// `prefix` keeps the names apart from those of other `Layers` on the same builder.
    explicit Layers(ModelBuilder& builder, std::string prefix = {})
        : builder_(builder), prefix_(std::move(prefix)) {}

    std::string message_passing(const std::string& x, const std::string& edges, Aggregation aggregation,
                                const std::string& edge_weights = {}) {
        return add_own("MessagePassing", {x, edges, edge_weights}, attributes_of(aggregation));
    }

    std::string graph_convolution(const std::string& x, const std::string& edges,
                                  const GraphConvolution& layer) {
        return add_own("GraphConvolution", {x, edges, layer.weights, layer.bias, layer.edge_weights},
                       {{"self_loops", flag(layer.self_loops)}});
    }

    std::string graph_attention(const std::string& x, const std::string& edges, const GraphAttention& layer) {
        return add_own("GraphAttention",
                       {x, edges, layer.weights, layer.source_attention, layer.target_attention, layer.bias},
                       {{"concat", flag(layer.concat)},
                        {"self_loops", flag(layer.self_loops)},
                        {"negative_slope", layer.negative_slope}});
    }

    /// One row for each segment.
    std::string graph_pool(const std::string& x, const Segments& segments, Aggregation aggregation) {
        return add_own("GraphPool", {x, segments.of_row, segments.count}, attributes_of(aggregation));
    }

    /// Over the rows of each segment.
    std::string graph_softmax(const std::string& x, const Segments& segments) {
        return add_own("GraphSoftmax", {x, segments.of_row, segments.count});
    }

    std::string graph_norm(const std::string& x, const Segments& graphs, const Normalization& layer,
                           const std::string& mean_scale = {}) {
        return add_own("GraphNormalization",
                       {x, graphs.of_row, graphs.count, layer.scale, layer.bias, mean_scale},
                       {{"epsilon", layer.epsilon}});
    }

    /// Over the last axis.
    std::string layer_norm(const std::string& x, const Normalization& layer) {
        return add({"LayerNormalization", {x, layer.scale, layer.bias}, {}, {{"epsilon", layer.epsilon}}});
    }

    std::string batch_norm(const std::string& x, const std::string& mean, const std::string& variance,
                           const Normalization& layer) {
        // ONNX requires a bias.
        const std::string bias =
            layer.bias.empty() ? add({"Sub", {layer.scale, layer.scale}, {}}) : layer.bias;
        return add(
            {"BatchNormalization", {x, layer.scale, bias, mean, variance}, {}, {{"epsilon", layer.epsilon}}});
    }

    std::string activation(const std::string& x, Activation kind) {
        constexpr std::array operators{"Relu", "LeakyRelu", "Elu", "Gelu", "Sigmoid", "Tanh"};
        return add({operators.at(static_cast<std::size_t>(kind)), {x}, {}});
    }

    std::string linear(const std::string& x, const std::string& weights, const std::string& bias = {}) {
        const std::string product = add({"MatMul", {x, weights}, {}});
        return bias.empty() ? product : add({"Add", {product, bias}, {}});
    }

    std::string embedding(const std::string& table, const std::string& indices) {
        return add({"Gather", {table, indices}, {}});
    }

    /// `offsets` has the position in `indices` at which each bag begins.
    std::string embedding_bag(const std::string& table, const std::string& indices,
                              const std::string& offsets, Aggregation aggregation,
                              const std::string& weights = {}) {
        return add_own("EmbeddingBag", {table, indices, offsets, weights}, attributes_of(aggregation));
    }

    /// These two take the gradient of a result, and the operands that the result was computed from.
    std::string gelu_gradient(const std::string& gradient, const std::string& x, bool approximate = false) {
        return add_own("GeluGradient", {gradient, x},
                       {{"approximate", std::string(approximate ? "tanh" : "none")}});
    }

    MatMulGradients matmul_gradients(const std::string& gradient, const std::string& left,
                                     const std::string& right) {
        const std::string name = next_name("MatMulGradient");
        MatMulGradients results{name + "_left", name + "_right"};
        builder_.node({"MatMulGradient",
                       {gradient, left, right},
                       {results.left, results.right},
                       {},
                       name,
                       BP_OWN_DOMAIN});
        return results;
    }

private:
    using NodeAttributes = std::map<std::string, NodeAttribute>;

    static std::int64_t flag(bool is_set) { return is_set ? 1 : 0; }

    static NodeAttributes attributes_of(Aggregation aggregation) {
        constexpr std::array names{"sum", "mean", "min", "max"};
        return {{"reduction", std::string(names.at(static_cast<std::size_t>(aggregation)))}};
    }

    std::string next_name(const std::string& op) { return concatenate(prefix_, op, '_', added_++); }

    std::string add(NodeSpec node) {
        node.name = next_name(node.op);
        node.outputs = {node.name};
        builder_.node(node);
        return node.name;
    }

    std::string add_own(std::string op, std::vector<std::string> inputs, NodeAttributes attributes = {}) {
        return add({std::move(op), std::move(inputs), {}, std::move(attributes), {}, BP_OWN_DOMAIN});
    }

    ModelBuilder& builder_;
    std::string prefix_;
    std::size_t added_ = 0;
};

}  // namespace backplane
