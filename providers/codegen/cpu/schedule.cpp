#include "codegen/cpu/schedule.hpp"

#include "codegen/loop_order.hpp"

namespace backplane::codegen::cpu {

Dim Workbench::for_each_task(const Shape& grid, const std::function<void(const Coordinates&)>& body) const {
    Dim count = product(grid);
    code.loop("task", first_task, end_task, [&](ir::Value counter) {
        Coordinates task = delinearize(cursor.bind("task", count, counter), grid);
        for (std::size_t axis = 0; axis < grid.size(); ++axis)
            task[axis] = cursor.hold("task", grid[axis], task[axis]);
        body(task);
    });
    return count;
}

Dim Workbench::for_each_row(const Coordinates& indices, const std::function<void()>& body) const {
    const auto write_row = [&](const Dim& row) {
        cursor.place(indices, row);
        elements.scoped(body);
    };
    if (!strip)
        return for_each_task({extent_of(indices)}, [&](const Coordinates& task) { write_row(task[0]); });
    cursor.loop("row", strip->rows_per_batch, strip->first, strip->end,
                [&](const Dim& row) { write_row((strip->batch * strip->rows_per_batch) + row); });
    return 1;
}

void Workbench::lay_out_root(const Footprint& footprint, const AxisOrder& order) const {
    if (!plan.row_major[group.root] && !elements.has_window(group.root))
        layouts[group.root] = layout_following(footprint, order);
}

}  // namespace backplane::codegen::cpu
