#include "codegen/gpu/workbench.hpp"

#include <ranges>

namespace backplane::codegen::gpu {

Workbench::Workbench(const AccessMap& access_map, const FusionPlan& fusion, const Group& scheduled,
                     const Tuning& allowed, Layouts& orders)
    : map(access_map),
      graph(map.graph()),
      plan(fusion),
      group(scheduled),
      tuning(allowed),
      layouts(orders),
      code(tuning.abilities()),
      cursor(code),
      elements(map, plan, layouts, code, cursor),
      threads(tuning.target.threads) {}

Coordinates Workbench::workgroup_in(const Shape& grid) {
    const Dim count = product(grid);
    Coordinates place =
        delinearize(count == 1 ? Dim(0) : cursor.bind("workgroup", count, code.workgroup()), grid);
    for (std::size_t axis = 0; axis < grid.size(); ++axis)
        place[axis] = cursor.hold("place", grid[axis], place[axis]);
    return place;
}

Dim Workbench::for_each_thread(const Dim& count, const std::function<void(const Dim&)>& body) {
    const Dim workgroups = ceil_div(count, threads);
    const Dim first = workgroup_in({workgroups}).front() * threads;
    if_below(first + thread(), count, body);
    return workgroups;
}

ir::Value Workbench::is_below(const Dim& position, const Dim& extent) {
    if (provably_less(position, extent)) return code.number(DataType::boolean, 1);
    const ir::Value value = cursor.value(position);
    return value < cursor.value(extent);
}

Dim Workbench::clamp(const Dim& position, const Dim& extent) {
    return extent == 1 ? Dim(0) : cursor.hold("position", extent, min(position, extent - 1));
}

void Workbench::if_below(const Dim& position, const Dim& extent,
                         const std::function<void(const Dim&)>& body) {
    const auto inside = [&] {
        elements.scoped([&] { body(extent == 1 ? Dim(0) : cursor.hold("position", extent, position)); });
    };
    if (provably_less(position, extent)) {
        inside();
    } else {
        code.branch(is_below(position, extent), inside);
    }
}

ir::Value Workbench::exchange(DataType element) {
    if (!exchanges_.contains(element)) exchanges_.emplace(element, code.shared("exchange", element, threads));
    return exchanges_.at(element);
}

std::int64_t Workbench::stride_of(Access element, std::span<const Dim> indices) const {
    while (!plan.stored[element.value]) {
        const Node& node = *map.producer(element.value);
        if (node.inputs.empty()) return no_stride;
        element = map.operands_at(node, element.at).front();
    }
    const Dim offset = elements.offset_of(element);
    for (const Dim& index : std::views::reverse(indices)) {
        const std::string* name = index.as_symbol();
        if (name == nullptr) continue;
        const std::int64_t stride = typical_value(substitute(offset, {{*name, 1}})) - typical_value(offset);
        return stride == 0 ? no_stride : std::min(std::abs(stride), no_stride);
    }
    return no_stride;
}

Dim exceeds(const Dim& count, std::int64_t limit) {
    return provably_less(limit, count) ? Dim(1) : min(max(count - limit, 0), 1);
}

void add_alternative(std::vector<Schedule>& schedules, const Dim& holds, Schedule schedule) {
    if (holds == 0) return;
    schedules.emplace_back([holds, write = std::move(schedule)](Workbench& bench) {
        const Dispatch dispatch = write(bench);
        return Dispatch{dispatch.workgroups * holds,
                        dispatch.description + (holds == 1 ? "" : ", for some sizes")};
    });
}

}  // namespace backplane::codegen::gpu
