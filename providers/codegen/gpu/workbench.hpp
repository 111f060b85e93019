#pragma once

#include "codegen/element_emitter.hpp"
#include "codegen/gpu/target.hpp"

namespace backplane::codegen::gpu {

/// All that a schedule needs to write one shader for one group.
struct Workbench {
    Workbench(const AccessMap& access_map, const FusionPlan& fusion, const Group& scheduled,
              const Tuning& allowed, Layouts& orders);
    Workbench(const Workbench&) = delete;
    Workbench& operator=(const Workbench&) = delete;
    ~Workbench() = default;

    const AccessMap& map;
    const Graph& graph;
    const FusionPlan& plan;
    const Group& group;
    const Tuning& tuning;
    Layouts& layouts;
    ir::Builder code;
    Cursor cursor;
    ElementEmitter elements;
    std::int64_t threads;  ///< Of a workgroup. A schedule may lower it before it calls `thread`.

    /// This thread's number in its workgroup.
    Dim thread() { return cursor.bind("thread", threads, code.thread()); }
    /// This workgroup's place in a grid of all of them.
    Coordinates workgroup_in(const Shape& grid);
    /// Emits `body` for one thread to each of `count` items, and gives the number of workgroups.
    Dim for_each_thread(const Dim& count, const std::function<void(const Dim& item)>& body);

    ir::Value is_below(const Dim& position, const Dim& extent);
    /// An index for `position`, or for the last one before `extent` if it lies beyond. Threads that have no
    /// work repeat another's in this way, which takes no branch and brings them to every barrier.
    Dim clamp(const Dim& position, const Dim& extent);
    /// Emits `body` for `position` if that is below `extent`.
    void if_below(const Dim& position, const Dim& extent,
                  const std::function<void(const Dim& position)>& body);

    ir::Value load(ir::Value buffer, const Dim& offset) { return code.load(buffer, cursor.address(offset)); }
    void store(ir::Value buffer, const Dim& offset, ir::Value value) {
        code.store(buffer, cursor.address(offset), value);
    }
    /// Shared memory with one element for each thread. Whoever uses it ends with a barrier.
    ir::Value exchange(DataType element);

    /// How far apart in memory `element` is for two neighbours along the innermost of `indices`: a guess, for
    /// tuning. It follows the first operand down to a stored value, and is `no_stride` if that does not move.
    [[nodiscard]] std::int64_t stride_of(Access element, std::span<const Dim> indices) const;
    static constexpr std::int64_t no_stride = INT32_MAX;

private:
    std::map<DataType, ir::Value> exchanges_;
};

/// How a shader is launched.
struct Dispatch {
    Dim workgroups;  ///< None leaves it out.
    std::string description;
    Dim merges_up_to = 0;  ///< See `Step`.
};

/// Writes one shader.
using Schedule = std::function<Dispatch(Workbench&)>;

/// 1 if `count` is more than `limit`, and 0 if not.
Dim exceeds(const Dim& count, std::int64_t limit);
/// Adds a schedule that is launched only for sizes where `holds` is 1 rather than 0.
void add_alternative(std::vector<Schedule>& schedules, const Dim& holds, Schedule schedule);

/// Pointwise work, reductions of rows and of segments.
Dispatch schedule_loops(Workbench& bench);
Dispatch schedule_scan(Workbench& bench);
/// Where sizes are not known yet there are several, of which any sizes launch one.
std::vector<Schedule> product_schedules(const Graph& graph, const Group& group, const Tuning& tuning);
std::vector<Schedule> attention_schedules(const Group& group);
/// For a ranking or a `Grouping`. It adds their working memory to the graph.
std::vector<Schedule> sort_schedules(Graph& graph, const Group& group, const Tuning& tuning);

}  // namespace backplane::codegen::gpu
