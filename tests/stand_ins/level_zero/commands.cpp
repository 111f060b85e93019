// Immediate command lists and events.

#include <chrono>
#include <cstring>
#include <ranges>
#include <utility>
#include <vector>

#include "machine.hpp"

using namespace stand_in;

namespace {

/// It returns whether it has succeeded.
using Command = std::function<bool()>;

struct List {
    bool takes_kernels = false;
    bool is_lost = false;
    std::vector<std::vector<Command>> between_barriers{1};

    void run() {
        for (const std::vector<Command>& commands :
             std::exchange(between_barriers, decltype(between_barriers)(1))) {
            for (const Command& command : std::views::reverse(commands)) is_lost = is_lost || !command();
        }
    }
};

struct Event {
    List* signaller = nullptr;
    bool is_done = false;
    bool has_failed = false;
};

List& list_at(ze_command_list_handle_t handle) {
    return *reinterpret_cast<List*>(handle);
}

Event& event_at(ze_event_handle_t handle) {
    return *reinterpret_cast<Event*>(handle);
}

ze_result_t append(ze_command_list_handle_t list, Command command, ze_event_handle_t signal,
                   std::uint32_t waits) {
    if (signal != nullptr || waits != 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (!command) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    const std::scoped_lock lock(machine_mutex());
    list_at(list).between_barriers.back().push_back(std::move(command));
    return ZE_RESULT_SUCCESS;
}

ze_result_t append_barrier(ze_command_list_handle_t handle, ze_event_handle_t signal, std::uint32_t /*waits*/,
                           ze_event_handle_t* /*events*/) {
    const std::scoped_lock lock(machine_mutex());
    List& list = list_at(handle);
    if (signal != nullptr) {
        Event& event = event_at(signal);
        // One that was not reset would seem done too early.
        if (event.is_done || event.signaller != nullptr)
            return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
        event.signaller = &list;
        list.between_barriers.push_back({[&event] {
            event = {.is_done = true};
            return true;
        }});
    }
    list.between_barriers.emplace_back();
    return ZE_RESULT_SUCCESS;
}

ze_result_t wait_for(ze_event_handle_t handle) {
    const std::scoped_lock lock(machine_mutex());
    Event& event = event_at(handle);
    if (event.signaller != nullptr) event.signaller->run();
    if (event.signaller != nullptr) event = {.has_failed = true};
    if (event.has_failed) return ZE_RESULT_ERROR_DEVICE_LOST;
    return event.is_done ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

/// It wraps a fifth of a second after it is first read.
std::uint64_t read_clock() {
    using Clock = std::chrono::steady_clock;
    static const Clock::time_point first = Clock::now();
    const double seconds = std::chrono::duration<double>(Clock::now() - first).count();
    return (static_cast<std::uint64_t>(seconds * ticks_per_second) - (ticks_per_second / 5)) %
           (std::uint64_t{1} << timestamp_bits);
}

}  // namespace

STAND_IN_EXPORT ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t /*version*/,
                                                          ze_command_list_dditable_t* table) {
    table->pfnCreateImmediate = [](ze_context_handle_t, ze_device_handle_t device,
                                   const ze_command_queue_desc_t* queue, ze_command_list_handle_t* list) {
        *list = reinterpret_cast<ze_command_list_handle_t>(new List{is_gpu(device) && queue->ordinal == 1});
        return ZE_RESULT_SUCCESS;
    };
    table->pfnDestroy = [](ze_command_list_handle_t handle) {
        const std::scoped_lock lock(machine_mutex());
        if (!list_at(handle).is_lost && list_at(handle).between_barriers.size() > 1)
            std::abort();  // It is in use.
        delete &list_at(handle);
        return ZE_RESULT_SUCCESS;
    };
    table->pfnAppendBarrier = append_barrier;
    table->pfnAppendMemoryCopy = [](ze_command_list_handle_t list, void* to, const void* from,
                                    std::size_t size, ze_event_handle_t signal, std::uint32_t waits,
                                    ze_event_handle_t*) {
        const auto copy = [=] {
            return is_allocated(to, size) && is_allocated(from, size) && std::memcpy(to, from, size) == to;
        };
        return append(list, copy, signal, waits);
    };
    table->pfnAppendWriteGlobalTimestamp = [](ze_command_list_handle_t list, std::uint64_t* to,
                                              ze_event_handle_t signal, std::uint32_t waits,
                                              ze_event_handle_t*) {
        const auto write = [to] {
            *to = read_clock();
            return is_allocated(to, sizeof(*to));
        };
        return append(list, write, signal, waits);
    };
    table->pfnAppendLaunchKernel = [](ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                      const ze_group_count_t* groups, ze_event_handle_t signal,
                                      std::uint32_t waits, ze_event_handle_t*) {
        if (!list_at(list).takes_kernels) return ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE;
        return append(list, is("lost_in_a_launch") ? [] { return false; } : bind_launch(kernel, *groups),
                      signal, waits);
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t /*version*/,
                                                        ze_event_pool_dditable_t* table) {
    table->pfnCreate = [](ze_context_handle_t, const ze_event_pool_desc_t* description, std::uint32_t,
                          ze_device_handle_t*, ze_event_pool_handle_t* pool) {
        if ((description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == 0)
            return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
        *pool = reinterpret_cast<ze_event_pool_handle_t>(new std::vector<Event>(description->count));
        return ZE_RESULT_SUCCESS;
    };
    table->pfnDestroy = [](ze_event_pool_handle_t pool) {
        delete reinterpret_cast<std::vector<Event>*>(pool);
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetEventProcAddrTable(ze_api_version_t /*version*/,
                                                    ze_event_dditable_t* table) {
    table->pfnCreate = [](ze_event_pool_handle_t pool, const ze_event_desc_t* description,
                          ze_event_handle_t* event) {
        if ((description->signal & ZE_EVENT_SCOPE_FLAG_HOST) == 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
        *event = reinterpret_cast<ze_event_handle_t>(
            &reinterpret_cast<std::vector<Event>*>(pool)->at(description->index));
        return ZE_RESULT_SUCCESS;
    };
    table->pfnDestroy = [](ze_event_handle_t) { return ZE_RESULT_SUCCESS; };
    table->pfnHostReset = [](ze_event_handle_t handle) {
        const std::scoped_lock lock(machine_mutex());
        if (event_at(handle).signaller != nullptr) return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
        event_at(handle) = {};
        return ZE_RESULT_SUCCESS;
    };
    table->pfnQueryStatus = wait_for;
    table->pfnHostSynchronize = [](ze_event_handle_t event, std::uint64_t) { return wait_for(event); };
    return ZE_RESULT_SUCCESS;
}
