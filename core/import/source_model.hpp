#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// The domain in which a source node names one of Backplane's own operations.
inline constexpr std::string_view own_domain = "ai.backplane";

/// ONNX's own domain has two names.
inline std::string_view canonical_domain(std::string_view domain) {
    return domain == "ai.onnx" ? std::string_view() : domain;
}

/// A tensor with a fixed shape, and its elements.
struct ConstantTensor {
    TensorType type;
    Weight elements;
};

/// An input or output as the model declares it. A dimension is a constant or a bare symbol; one that
/// the model leaves unnamed has a symbol of its own.
struct Declaration {
    std::string name;
    std::optional<DataType> element;
    std::optional<Shape> shape;  ///< Absent when not even the rank is declared.
    bool is_sequence = false;    ///< The element and the shape are then those of its tensors.
    bool is_optional = false;
};

struct SourceGraph;
/// A graph that is an attribute, such as the body of a Loop. Its nodes may read the names around it.
using Body = std::shared_ptr<const SourceGraph>;

/// Inside a function: the caller's attribute of this name.
struct AttributeReference {
    std::string name;
};

using SourceAttribute = std::variant<std::int64_t, double, std::string, Integers, std::vector<double>,
                                     std::vector<std::string>, ConstantTensor, Body, AttributeReference>;
using SourceAttributes = std::map<std::string, SourceAttribute, std::less<>>;

struct SourceNode {
    std::string name;
    std::string domain;  ///< "" is ONNX's own.
    std::string op_type;
    std::vector<std::string> inputs;  ///< An empty name is an omitted operand.
    std::vector<std::string> outputs;
    SourceAttributes attributes;
    std::string overload;  ///< Chooses among functions of one name.

    // `normalize` fills these in.
    std::int64_t opset = 0;             ///< Of its domain; 0 if the model does not import that.
    std::vector<std::string> captures;  ///< The outer names that its bodies read.
    std::string stands_for;             ///< If it is a piece of the user's node `name`: that node's operator.
};

struct SourceGraph {
    std::vector<Declaration> inputs;  ///< Without those that have an initializer.
    std::vector<Declaration> outputs;
    std::map<std::string, ConstantTensor, std::less<>> initializers;
    std::vector<SourceNode> nodes;
};

using Opsets = std::map<std::string, std::int64_t, std::less<>>;  ///< By domain.

/// A model-local function. Its inputs and outputs have only names.
struct SourceFunction : SourceGraph {
    std::string domain;
    std::string name;
    std::string overload;
    Opsets opsets;
    SourceAttributes defaults;
};

/// A model in ONNX's terms, from a file or a builder. It is kept so that it can be lowered again for
/// particular inputs.
struct SourceModel : SourceGraph {
    Opsets opsets;
    std::vector<SourceFunction> functions;
};

class ExternalData;

/// Weights point into `bytes`, or into the files of `data`. `subject` names the model in messages.
SourceModel parse_onnx_model(const std::string& subject, const Weight& bytes, const ExternalData& data,
                             bool is_named_as_text);
bool is_named_as_text(const std::filesystem::path& file);

/// What lowering has to be told about a run before it can go on. If nothing: the values of all symbols.
struct Wants {
    std::set<std::size_t> sizes;    ///< The parameters whose elements it can take as symbols.
    std::set<std::size_t> numbers;  ///< The parameters whose elements it needs as constants.
    std::set<std::string> symbols;
};

/// Thrown by `lower` when the graph's structure depends on something that a `Specialization` could say.
class NeedsSpecialization : public Error {
public:
    NeedsSpecialization(const std::string& message, Wants wanted)
        : Error(ErrorCode::unsupported, message), wants(std::move(wanted)) {}

    Wants wants;
};

}  // namespace backplane::core
