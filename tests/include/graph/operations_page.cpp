// Prints docs/operations.md from the table of operations.

#include <iostream>

#include <backplane/graph/operations.hpp>

namespace {

using namespace backplane;

constexpr std::string_view introduction = R"(# Operations

<!-- Generated from include/backplane/graph/operations.hpp by the target `update_operations_page`. -->

A graph consists of these operations. A provider takes the *primitives* that it can run, and takes each
*composite* whole or asks for its decomposition. The `reference` device runs all of them, and settles what
a definition means.

- Tensors are dense and row-major. Ranks are fixed, and dimensions are expressions over symbols. A tensor may
  be empty.
- No operation broadcasts or converts its operands by itself; `broadcast` and `cast` do.
- Axes count from 0 and are never negative.
- "Types" are those of the first operand: *numbers* are all but `bool`; *bits* are integers and `bool`.
- An operand with `?` is optional; one with `...` stands for any number, or none.
- Every attribute is required. It is an `int`, a `real`, a `text`, a list of `ints` or a list of `dims`, which
  are expressions.
)";

/// In the order of `OpClass`.
constexpr std::array<std::string_view, 6> sections{
    "Sources\n\nPrimitives without operands.",
    "Pointwise\n\nPrimitives whose operands all have the shape of the result.",
    "Movement\n\nPrimitives that rearrange elements without changing them.",
    "Structured\n\nPrimitives that index, combine or order elements.",
    "Composites\n\nEach has a decomposition into the operations above. In a window, `low` and `high` pad the "
    "axes\n"
    "after the batch and the channels, and the number of windows is rounded down.",
    "Control flow\n\nEach runs graphs of its own, its regions. A provider that takes such a node takes all "
    "that is in "
    "them,\ncomposites too. Otherwise the host drives it, and the regions are compiled like any other graph.",
};

/// In the order of `Accepts`.
constexpr std::array<std::string_view, 5> accepted_types{"any", "numbers", "floats", "integers", "bits"};

std::string code(std::string_view text) {
    return text.empty() ? "" : concatenate('`', text, '`');
}

void print_page() {
    std::cout << introduction << "\nThe data types are";
    for (const DataTypeInfo& type : data_types) {
        std::cout << ' ' << code(type.name) << (&type == &data_types.back() ? ".\n" : ",");
    }
    for (std::size_t section = 0; section < sections.size(); ++section) {
        std::cout << "\n## " << sections[section] << "\n\n"
                  << "| Operation | Operands | Types | Attributes | Meaning |\n|---|---|---|---|---|\n";
        for (const OpInfo& op : operations) {
            if (static_cast<std::size_t>(op.op_class) != section) continue;
            const auto types =
                op.operands.empty() ? "" : accepted_types[static_cast<std::size_t>(op.accepts)];
            std::cout << "| " << code(op.name) << " | " << code(op.operands) << " | " << types << " | "
                      << code(op.attributes) << " | " << op.semantics << " |\n";
        }
    }
}

}  // namespace

int main() {
    print_page();
    return std::cout.flush() ? 0 : 1;
}
