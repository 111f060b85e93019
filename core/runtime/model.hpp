#pragma once

#include <backplane/api/reports.hpp>

#include "import/source_model.hpp"

namespace backplane::core {

/// A source model, lowered as far as that is possible without knowing a run's inputs.
class Model {
public:
    /// Throws what is wrong with the model.
    explicit Model(SourceModel source);

    [[nodiscard]] const std::shared_ptr<const SourceModel>& source() const { return source_; }
    /// Throws `NeedsSpecialization` if the graph's structure depends on the inputs.
    [[nodiscard]] const Graph& graph() const;
    [[nodiscard]] Signature signature() const;

private:
    std::shared_ptr<const SourceModel> source_;
    std::variant<Graph, NeedsSpecialization> lowered_;
};

/// The position of the input or output called `name`. `kind` is "input" or "output".
std::size_t find_port(const std::vector<Declaration>& ports, std::string_view name, std::string_view kind);

/// Throws unless the element type, the rank and the fixed dimensions are those declared.
void check_input(const Declaration& input, DataType element, const Integers& shape);

/// The symbols' values for one shape per input, each of which has passed `check_input`.
SymbolValues bind_input_symbols(const std::vector<Declaration>& inputs, const std::vector<Integers>& shapes);

}  // namespace backplane::core
