#pragma once

#include <backplane/api/reports.hpp>

#include "cache/compiled_file.hpp"
#include "import/piece.hpp"
#include "import/tensor_file.hpp"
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

    /// These take an ONNX file. `subject` names it in messages.
    static Model load(const std::filesystem::path& path);
    static Model parse(const std::string& subject, const Weight& bytes, const ExternalData& data,
                       bool is_named_as_text);

    static Model load_compiled(const std::filesystem::path& path);
    static Model parse_compiled(const std::string& subject, const Weight& bytes);

    /// What a compiled file of it holds. Throws if its inputs have been changed.
    [[nodiscard]] CompiledFile contents() const;
    void save(const std::filesystem::path& path) const;
    /// As loading it would give it, but without kernels.
    [[nodiscard]] Model as_stored() const;
    [[nodiscard]] Model with_kernels(Precompiled kernels) const;

    /// Null unless it comes from a compiled file.
    [[nodiscard]] const std::shared_ptr<const Precompiled>& precompiled() const {
        return provenance_.precompiled;
    }
    /// See `bp_model_carry`.
    [[nodiscard]] Model carrying(const CarriedNames& pairs) const;
    [[nodiscard]] CarriedNames carried_names() const;
    /// See `bp_model_fix_inputs`.
    [[nodiscard]] Model fixing(std::span<const NamedTensor> constants) const;
    /// See `bp_model_forget_shapes`.
    [[nodiscard]] Model forgetting_shapes() const;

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
    /// The file that it was read from, or else what it was built of.
    using Original = std::variant<CompiledFile, SourceModel>;

    struct Provenance {
        std::shared_ptr<const Original> original;  ///< Null once its inputs have been changed.
        std::shared_ptr<const Precompiled> precompiled;
        std::filesystem::path path;
    };

    Model(Scope scope, Provenance provenance);
    static Model unpack(const std::string& subject, CompiledFile file);
    /// This one, with other inputs.
    [[nodiscard]] Model changed_to(SourceModel source) const;
    /// Now if it is linked, and else when it is.
    void carry(CarriedNames pairs);

    std::shared_ptr<const Scope> scope_;
    Provenance provenance_;
    CarriedNames carried_once_linked_;
    bool is_linked_;
    std::variant<Piece, NeedsSpecialization> lowered_;
};

/// Those of the operators of a normalised model that are not built in, and that the catalog has.
std::shared_ptr<const CustomOperators> look_up_operators(const SourceModel& model, OperatorCatalog& catalog);

/// The position of the input or output called `name`. `kind` is "input" or "output".
std::size_t find_port(const std::vector<Declaration>& ports, std::string_view name, std::string_view kind);

/// Throws unless the inputs' shapes have this symbol.
void expect_input_symbol(const std::vector<Declaration>& inputs, const std::string& symbol);
std::set<std::string> input_symbols(const std::vector<Declaration>& inputs);

/// Throws unless the kind and the element type are those declared, and for a tensor the rank and the fixed
/// dimensions.
void check_input(const Declaration& input, ValueKind kind, std::span<const SharedTensor> tensors);

/// The symbols' values for one shape per input, each of which has passed `check_input`. Sequences and
/// optionals give none, and nor does an empty shape.
SymbolValues bind_input_symbols(const std::vector<Declaration>& inputs, const std::vector<Integers>& shapes);

}  // namespace backplane::core
