#pragma once

#include <unordered_map>

#include "import/source_model.hpp"
#include "support/value_kind.hpp"

// Most models are lowered to one graph. Lowering stops short where only a run can tell how to go on: at a
// size that is computed from data, at a sequence of unknown length, at a branch or loop whose shapes vary.
// It then gives a piece: the graph so far, some steps for the host, and the scope to lower next.

namespace backplane::core {

struct CustomOperators;

/// What a name stands for while a scope is lowered.
struct Binding {
    ValueKind kind = ValueKind::nothing;
    std::vector<ValueId> tensors;
    std::optional<std::size_t> parameter;  ///< Instead, for a sequence whose length only the run knows.
};

/// A tensor's name, or a node for what it has kept.
using BindingKey = OneOf<std::string, const SourceNode*>;
using Bindings = std::unordered_map<BindingKey, Binding>;

/// What a run gives to a scope. Either it is an input of `Scope::known`, or it is open: it has a name, and
/// lowering has to be told its kind and type.
using Parameter = OneOf<ValueId, std::string>;

/// An output of the model whose value an input takes in the next run.
struct Carried {
    std::size_t output;
    std::size_t input;
    /// If set, the output is the input with more along this axis. The graph then takes a tensor with room to
    /// spare, `capacity` long, and gives only what is new.
    std::optional<std::size_t> growing_axis = {};
    std::string capacity = {};  ///< A symbol.
};

/// Nodes that are still to be lowered, with what they can read.
struct Scope {
    std::shared_ptr<const SourceModel> model;       ///< Normalised. It owns the nodes.
    std::shared_ptr<const CustomOperators> custom;  ///< Null until a model that has some is linked.
    std::vector<Parameter> parameters;
    Graph known;  ///< What is computed afresh in this scope: constants, shapes and what waited for them.
    Bindings bindings;
    std::vector<const SourceNode*> nodes;
    std::vector<Declaration> outputs;
    bool copies_outputs = false;  ///< Each tensor among them is an output of the graph, even a parameter.
    std::size_t depth = 0;        ///< The scopes before it. Makes the names of its own symbols unique.
    Substitution fixed;           ///< The symbols that earlier scopes were specialised for.
    std::vector<Carried> carried;
};

/// What is known about one parameter beyond its scope.
struct ParameterFacts {
    ValueKind kind = ValueKind::tensor;
    std::optional<TensorType> type;  ///< Of an open tensor.
    std::optional<Shape> sizes;      ///< Its elements, as expressions.
    Weight elements;                 ///< Or as a constant.
};

struct Specialization {
    std::map<std::size_t, ParameterFacts> parameters;
    Substitution symbols;
};

/// One of the values that a piece holds while it runs. Its scope's parameters are the first.
using SlotId = std::size_t;

/// The value of one slot, a sequence of the tensors of several, or nothing.
struct Reference {
    std::vector<SlotId> slots;
    bool gathers = false;
};

/// Work on sequences, or control flow, that the host does after a piece's graph has run.
struct HostStep {
    enum class Kind : std::uint8_t {
        length,  ///< sequence
        at,      ///< sequence, position
        insert,  ///< sequence, tensor, position or nothing
        erase,   ///< sequence, position or nothing
        split,   ///< tensor, sizes or nothing
        concat,  ///< sequence
        branch,  ///< condition, the parameters of both bodies
        loop,    ///< trips or nothing, condition or nothing, the body's parameters after the first
    };

    Kind kind;
    std::int64_t axis = 0;
    bool parts_have_axis = true;  ///< If not, `split` drops it and `concat` adds it.
    std::vector<std::shared_ptr<const Scope>> bodies;
    std::size_t carried = 0;
    std::vector<std::optional<TensorType>> rows;  ///< For a loop that runs no iteration.

    Origin origin;
    std::vector<Reference> operands;
    std::vector<SlotId> results;
};

/// Resolves a position that may count from the end. Throws unless it comes to between 0 and `last`.
inline std::ptrdiff_t position_in_sequence(std::int64_t position, std::int64_t length, std::int64_t last) {
    if (position < -length || position > last)
        fail(ErrorCode::invalid_model, "position ", position, " is out of range for a sequence of ", length);
    return position < 0 ? position + length : position;
}

struct Piece {
    /// Constants and shapes are folded and dead nodes removed. An output may be an input, a constant or the
    /// same value as another output.
    Graph graph;
    std::vector<SlotId> inputs;          ///< By input of the graph.
    std::vector<SlotId> outputs;         ///< By output of the graph.
    std::optional<SlotId> random_state;  ///< An input that the run provides.
    std::size_t slot_count = 0;

    std::vector<HostStep> steps;
    std::shared_ptr<const Scope> next;  ///< Null if this piece is the last.
    std::vector<Reference> results;     ///< The parameters of `next`, or else the scope's outputs.

    /// Whether the graph is all there is, and its outputs are the scope's.
    [[nodiscard]] bool is_whole() const {
        const auto is_output = [](const Reference& result, SlotId output) {
            return !result.gathers && result.slots.size() == 1 && result.slots.front() == output;
        };
        return !next && std::ranges::equal(results, outputs, is_output);
    }
};

/// The scope of a whole model, whose parameters are its inputs. Throws if the model is malformed, or uses
/// operators that are not supported and none that a plugin could define.
Scope scope_of(const SourceModel& model);
Scope scope_of_normalized(SourceModel model);

/// The full names of the operators of a normalised model that a plugin or the program has to define.
std::set<std::string> custom_operators_of(const SourceModel& model);

/// Throws unless every operator of the scope's model is built in or among its custom ones.
void expect_known_operators(const Scope& scope);

/// Throws `NeedsSpecialization` if it has to be told more.
Piece lower(const Scope& scope, const Specialization& specialization = {});

/// Whether a node of a normalised model draws random numbers.
bool draws_random_numbers(const SourceModel& model);

}  // namespace backplane::core
