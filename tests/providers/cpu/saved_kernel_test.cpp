#include <catch2/catch_test_macros.hpp>

#include "codegen/saved_program.hpp"
#include "cpu_runtime/kernel_image.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

struct SavedKernel {
    SavedKernel() {
        Sketch sketch;
        const ValueId x = sketch.tensor({Dim::symbol("rows"), 8});
        sketch.give(sketch.apply(Op::dot, {x, sketch.weight({8, 8})}));
        graph = sketch.graph();
        CpuProvider provider;
        bytes = Compiled(provider, graph).kernel->serialize();
    }

    /// With one byte changed, and a checksum that fits.
    [[nodiscard]] Bytes changed_at(std::size_t place) const {
        codegen::ArchiveWriter archive{{bytes.begin(), bytes.end() - sizeof(std::uint64_t)}};
        archive.bytes.at(place) ^= std::byte{0x7F};
        return codegen::seal(std::move(archive));
    }

    Graph graph;
    Bytes bytes;
};

bool refers_only_to_what_it_has(const cpu_runtime::KernelImage& image) {
    const std::size_t values = image.program.graph.values.size();
    return std::ranges::all_of(image.program.steps, [&](const codegen::cpu::Step& step) {
        return step.function < image.objects.size() && step.result < values &&
               step.phase <= codegen::Phase::run &&
               std::ranges::all_of(
                   step.operands,
                   [&](const codegen::Operand& operand) {
                       return !operand.has_value() || operand.value < values;
                   });
    });
}

}  // namespace

TEST_CASE_METHOD(SavedKernel, "a saved kernel of another version is refused as such") {
    std::optional<ErrorCode> code;
    try {
        std::ignore = CpuProvider().deserialize(changed_at(0), graph, {}, {});
    } catch (const Error& error) {
        code = error.code();
    }
    CHECK(code == ErrorCode::incompatible_version);
}

TEST_CASE_METHOD(SavedKernel, "no changed byte makes a saved kernel large, or refer to what it lacks") {
    const std::size_t values = cpu_runtime::deserialize_image(bytes, graph).program.graph.values.size();
    std::size_t refused = 0;
    for (std::size_t place = 0; place < bytes.size() - sizeof(std::uint64_t); ++place) {
        try {
            const cpu_runtime::KernelImage image = cpu_runtime::deserialize_image(changed_at(place), graph);
            if (image.program.graph.values.size() > 2 * values || !refers_only_to_what_it_has(image))
                FAIL("a change to byte " << place << " was accepted");
        } catch (const Error&) {
            ++refused;
        }
    }
    CHECK(refused > 0);
}

TEST_CASE("a saved expression that is nested without end is refused") {
    Dim nested = Dim::symbol("n");
    for (int level = 0; level < 300; ++level) nested = Dim(Dim::Atom{Dim::Atom::Kind::max, {}, nested, 1});
    codegen::ArchiveWriter archive;
    archive.write_each(nested);
    CHECK_THROWS_AS(codegen::ArchiveReader(archive.bytes).read<Dim>(), Error);
}

}  // namespace backplane::cpu::testing
