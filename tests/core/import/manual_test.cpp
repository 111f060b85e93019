#include <fstream>

#include <catch2/catch_test_macros.hpp>

#include "import/iteration_forms.hpp"
#include "import/operators/structures.hpp"

namespace backplane::testing {
namespace {

TEST_CASE("the manual lists exactly the supported operators") {
    std::ifstream manual(SOURCE_FOLDER "/docs/onnx.md");
    std::string line;
    while (std::getline(manual, line) && line != "## Operators") continue;
    std::set<std::string> listed;
    while (std::getline(manual, line) && !line.starts_with("## ")) {
        std::istringstream pieces(line);
        for (std::string before, name;
             std::getline(pieces, before, '`') && std::getline(pieces, name, '`');) {
            listed.insert(name);
        }
    }
    std::set<std::string> supported{"Scan", "SequenceMap"};  // They are spelt with others.
    for (const auto& entry : core::lowering::onnx_operators()) supported.emplace(entry.first.second);
    for (const auto& [name, structure] : core::lowering::onnx_structures()) {
        if (structure.domain != core::scan_domain) supported.emplace(structure.name);
    }
    CHECK(listed == supported);
}

}  // namespace
}  // namespace backplane::testing
