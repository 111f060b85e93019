#include <fstream>
#include <sstream>

#include <catch2/catch_test_macros.hpp>

#include "codegen/cpu/program.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

std::span<const Configuration> usual_way() {
    return std::span(configurations()).subspan(3, 1);
}

codegen::cpu::Program program_of(const Graph& graph) {
    return codegen::cpu::generate_program(graph, {}, false);
}

/// Each output adds a number of its own to the input.
Graph branches(int count) {
    Sketch sketch;
    const ValueId x = sketch.tensor({3});
    for (int branch = 0; branch < count; ++branch)
        sketch.give(sketch.add(x, sketch.scalar(DataType::f32, branch)));
    return sketch.graph();
}

/// Of memory that can be run and is no file's.
int count_code_mappings() {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) {
        std::istringstream words(line);
        const std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
        if (fields.size() == 5 && fields[1] == "r-xp") ++count;
    }
    return count;
}

}  // namespace

TEST_CASE("a chain that splits and joins a tensor does not double its code with each link") {
    Sketch sketch;
    ValueId x = sketch.tensor({3, 16});
    for (int link = 0; link < 40; ++link) {
        const ValueId left = sketch.slice(x, {0, 0}, {1, 1}, {3, 8});
        const ValueId right = sketch.slice(x, {0, 8}, {1, 1}, {3, 8});
        x = sketch.concat({sketch.add(left, sketch.scalar(DataType::f32, 0.25)), right}, 1);
    }
    sketch.give(x);
    check_against_reference(sketch.graph(), {{}}, usual_way());
}

TEST_CASE("of very many steps, those that differ only in a number share a function") {
    const Graph graph = branches(1500);
    CHECK(program_of(graph).functions.size() < 1100);
    check_against_reference(graph, {{}}, usual_way());
}

TEST_CASE("a kernel's functions take one mapping, which is gone with the kernel") {
    CpuProvider provider;
    const int before = count_code_mappings();
    Compiled compiled(provider, branches(40));
    CHECK(count_code_mappings() == before + 1);
    compiled.kernel.reset();
    CHECK(count_code_mappings() == before);
}

TEST_CASE("products with the same weight share its packed copy") {
    Sketch sketch;
    const ValueId weight = sketch.weight({96, 96});
    ValueId x = sketch.tensor({12, 96});
    for (int layer = 0; layer < 20; ++layer)
        x = sketch.apply(Op::tanh,
                         {sketch.mul(sketch.apply(Op::dot, {x, weight}), sketch.scalar(DataType::f32, 0.1))});
    sketch.give(x);
    CpuProvider provider;
    CHECK(Compiled(provider, sketch.graph()).kernel->memory_use().value() < 2 * 96 * 96 * sizeof(float));
    check_against_reference(sketch.graph(), {{}}, usual_way());
}

TEST_CASE("a long chain of work on rows between two products is not one function") {
    Sketch sketch;
    ValueId x = sketch.apply(Op::dot, {sketch.tensor({16, 16}), sketch.tensor({16, 16})});
    for (int link = 0; link < 600; ++link) x = sketch.sub(x, sketch.reduce(x, {1}, Combiner::max));
    sketch.give(sketch.apply(Op::dot, {x, sketch.tensor({16, 16})}));
    CHECK(program_of(sketch.graph()).steps.size() > 10);
}

}  // namespace backplane::cpu::testing
