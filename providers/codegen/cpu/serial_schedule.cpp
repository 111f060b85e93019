#include "codegen/arithmetic.hpp"
#include "codegen/cpu/schedule.hpp"

// Work in which each element depends on the one before.

namespace backplane::codegen::cpu {
namespace {

void for_each_position(Cursor& cursor, std::span<const Dim> indices, const std::function<void()>& body) {
    if (indices.empty()) {
        body();
        return;
    }
    cursor.loop("axis", extent_of(indices.first(1)), [&](const Dim& counter) {
        cursor.place({indices.front()}, counter);
        for_each_position(cursor, indices.subspan(1), body);
    });
}

}  // namespace

Workload schedule_scatter(const Workbench& bench) {
    const Node& scatter = *bench.group.anchor;
    const Coordinates position = indices_over(bench.group.frame, "i");
    const auto apply_update = [&](const Coordinates& at) {
        const Access target{bench.group.root, at, {}};
        const ir::Value update = bench.elements.evaluate({scatter.inputs[1], position, {}});
        bench.elements.store(
            target, combine(combiner_of(scatter.attributes), bench.elements.evaluate(target), update));
    };
    const Dim tasks = bench.for_each_task({}, [&](const Coordinates&) {
        for_each_position(bench.cursor, position,
                          [&] { bench.elements.address_data(scatter, position, apply_update); });
    });
    return {tasks, product(bench.group.frame) * 2, "scatter"};
}

Workload schedule_scan(const Workbench& bench) {
    const Node& scan = *bench.group.anchor;
    const Combiner combiner = combiner_of(scan.attributes);
    const Coordinates position = indices_over(bench.group.frame, "i");
    Coordinates lines = position;
    const Dim along = std::exchange(lines[static_cast<std::size_t>(scan.integer("axis"))], 0);

    const Dim tasks = bench.for_each_task({extent_of(lines)}, [&](const Coordinates& task) {
        bench.cursor.place(lines, task[0]);
        const ir::Value total = bench.code.variable("total", {bench.map.graph().type(scan.output()).element});
        bench.code.write(total, identity_of(bench.code, combiner, total.type.element));
        for_each_position(bench.cursor, {&along, 1}, [&] {
            const ir::Value term = bench.elements.evaluate({scan.inputs[0], position, {}});
            bench.code.write(total, combine(combiner, bench.code.read(total), term));
            bench.elements.store({bench.group.root, position, {}}, bench.code.read(total));
        });
    });
    return {tasks, product(bench.group.frame) * 4, "scan"};
}

}  // namespace backplane::codegen::cpu
