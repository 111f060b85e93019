#pragma once

#include <backplane/api/reports.hpp>

#include "cache/compiled_file.hpp"
#include "import/piece.hpp"
#include "runtime/buffers.hpp"

namespace backplane::core {

class OperatorCatalog;

/// Outputs' names, each with that of the input that it becomes.
using CarriedNames = std::vector<std::pair<std::string, std::string>>;

/// A source model, lowered as far as that is possible without knowing a run's inputs.
class Model {
public:
    /// Throws what is wrong with the model.
    explicit Model(const SourceModel& source);

    /// Of an ONNX file or a compiled file. `subject` names it in messages.
    static Model parse(const std::string& subject, const Weight& bytes, const ExternalData& data,
                       bool is_named_as_text);

    /// Null unless it comes from a compiled file.
    [[nodiscard]] const std::shared_ptr<const Precompiled>& precompiled() const { return precompiled_; }
    /// See `bp_model_carry`.
    [[nodiscard]] Model carrying(const CarriedNames& pairs) const;
    [[nodiscard]] CarriedNames carried_names() const;
    /// See `bp_model_fix_input`.
    [[nodiscard]] Model fixing(std::string_view input, const ConstantTensor& tensor) const;

    /// Whether it has all that it needs of custom operators.
    [[nodiscard]] bool is_linked() const { return is_linked_; }
    /// With the definitions of its custom operators. Throws if one is missing, or the model misuses it.
    [[nodiscard]] Model link(OperatorCatalog& catalog) const;

    [[nodiscard]] const std::shared_ptr<const Scope>& scope() const { return scope_; }
    /// The first piece, or else why there is none for all inputs.
    [[nodiscard]] const std::variant<Piece, NeedsSpecialization>& lowered() const { return lowered_; }
    /// The first piece's graph, for people to read. Throws if there is none for all inputs.
    [[nodiscard]] std::string text() const;
    [[nodiscard]] Signature signature() const;

private:
    Model(Scope scope, std::shared_ptr<const Precompiled> precompiled);
    /// Now if it is linked, and else when it is.
    void carry(CarriedNames pairs);

    std::shared_ptr<const Scope> scope_;
    std::shared_ptr<const Precompiled> precompiled_;
    CarriedNames carried_once_linked_;
    bool is_linked_;
    std::variant<Piece, NeedsSpecialization> lowered_;
};

/// The position of the input or output called `name`. `kind` is "input" or "output".
std::size_t find_port(const std::vector<Declaration>& ports, std::string_view name, std::string_view kind);

/// Throws unless the kind and the element type are those declared, and for a tensor the rank and the fixed
/// dimensions.
void check_input(const Declaration& input, ValueKind kind, std::span<const SharedTensor> tensors);

/// The symbols' values for one shape per input, each of which has passed `check_input`. Sequences and
/// optionals give none, and nor does an empty shape.
SymbolValues bind_input_symbols(const std::vector<Declaration>& inputs, const std::vector<Integers>& shapes);

}  // namespace backplane::core
