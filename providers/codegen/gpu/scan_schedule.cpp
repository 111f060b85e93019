#include "codegen/arithmetic.hpp"
#include "codegen/gpu/team.hpp"

// A team goes along its row with one element for each member, and carries the total from one such piece to
// the next.

namespace backplane::codegen::gpu {
namespace {

using ir::Value;

struct Scanned {
    Value own;    ///< Up to this member.
    Value whole;  ///< Up to the last.
};

Scanned scan_across(Workbench& bench, const Team& team, Combiner combiner, Value value) {
    const auto [size, spacing] = team.shape();
    if (size == 1) return {value, value};
    const Value exchange = bench.exchange(value.type.element);
    const Dim thread = bench.thread();
    const auto value_of = [&](const Dim& member) {
        bench.store(exchange, thread, value);
        bench.code.barrier();
        const Value other = bench.load(exchange, thread + ((member - team.member()) * spacing));
        bench.code.barrier();
        return other;
    };
    for (std::int64_t distance = 1; distance < size; distance *= 2) {
        const Value earlier = value_of(max(team.member() - distance, 0));
        value = select(bench.is_below(team.member(), distance), value, combine(combiner, earlier, value));
    }
    return {value, value_of(size - 1)};
}

}  // namespace

Dispatch schedule_scan(Workbench& bench) {
    const Node& scan = *bench.group.anchor;
    const auto axis = static_cast<std::size_t>(scan.integer("axis"));
    const Combiner combiner = combiner_of(scan.attributes);
    const Coordinates at = indices_over(bench.group.frame, "i");
    const Coordinates along{at[axis]};
    Coordinates others = at;
    others[axis] = 0;
    const Dim length = bench.group.frame[axis];
    const Dim rows = extent_of(others);
    const bool is_innermost = extent_of(std::span(at).subspan(axis + 1)) == 1;

    Team team(bench, choose_team(bench, rows, length, is_innermost), rows);
    bench.cursor.place(others, team.row());
    const Value carried = bench.code.variable("carried", {bench.graph.type(scan.output()).element});
    bench.code.write(carried, identity_of(bench.code, combiner, carried.type.element));
    bench.cursor.loop("piece", ceil_div(length, team.shape().size), [&](const Dim& piece) {
        // What spare members add reaches only the total after the last piece.
        const Dim position = (piece * team.shape().size) + team.member();
        bench.cursor.place(along, bench.clamp(position, length));
        const Scanned scanned =
            scan_across(bench, team, combiner, bench.elements.evaluate({scan.inputs[0], at, {}}));
        const Value before = bench.code.read(carried);
        team.if_needed([&] {
            bench.if_below(position, length, [&](const Dim&) {
                bench.elements.store({scan.output(), at, {}}, combine(combiner, before, scanned.own));
            });
        });
        bench.code.write(carried, combine(combiner, before, scanned.whole));
    });
    return {team.workgroups(), concatenate("scan, teams of ", team.shape().size)};
}

}  // namespace backplane::codegen::gpu
