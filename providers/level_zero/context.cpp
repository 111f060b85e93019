#include "level_zero/context.hpp"

namespace backplane::level_zero {
namespace {

constexpr std::size_t alignment = 256;
constexpr ze::u32 events_in_a_pool = 64;

}  // namespace

Context::Context(const PhysicalDevice& its_device) : device(its_device) {
    const ze::ContextDescription description;
    check(loader().create_context(device.driver, &description, &handle_), "open the device");
}

Context::~Context() {
    for (const PooledEvent& event : events_) loader().destroy_event(event.handle);
    for (const Pool& pool : pools_) destroy(pool);
    loader().destroy_context(handle_);
}

void Context::destroy(const Pool& pool) const {
    if (pool.handle != nullptr) loader().destroy_event_pool(pool.handle);
    if (pool.timestamps != nullptr) loader().free(handle_, pool.timestamps);
}

ze::Result Context::allocate_on_device(std::size_t size, void** memory) const {
    const ze::DeviceMemoryDescription description;
    return loader().allocate_on_device(handle_, &description, size, alignment, device.handle, memory);
}

ze::Result Context::allocate_on_host(std::size_t size, void** memory) const {
    const ze::HostMemoryDescription description;
    return loader().allocate_on_host(handle_, &description, size, alignment, memory);
}

ze::Result Context::add_pool() {
    // So that giving one back cannot fail.
    idle_.reserve(events_.size() + events_in_a_pool);
    Pool& pool = pools_.emplace_back();
    const ze::EventPoolDescription description{.count = events_in_a_pool};
    ze::Handle user = device.handle;
    ze::Result result = allocate_on_host(events_in_a_pool * sizeof(ze::u64), &pool.timestamps);
    if (result == ze::success)
        result = loader().create_event_pool(handle_, &description, 1, &user, &pool.handle);
    for (ze::u32 index = 0; result == ze::success && index < events_in_a_pool; ++index) {
        const ze::EventDescription one{.index = index};
        ze::Handle event = nullptr;
        result = loader().create_event(pool.handle, &one, &event);
        if (result == ze::success)
            idle_.push_back(&events_.emplace_back(event, static_cast<ze::u64*>(pool.timestamps) + index));
    }
    if (!idle_.empty()) return ze::success;
    destroy(pool);
    pools_.pop_back();
    return result;
}

ze::Result Context::take_event(PooledEvent*& event) try {
    const std::scoped_lock lock(mutex_);
    if (const ze::Result result = idle_.empty() ? add_pool() : ze::success; result != ze::success)
        return result;
    event = idle_.back();
    event->is_timed = false;
    idle_.pop_back();
    return ze::success;
} catch (const std::bad_alloc&) {
    return ze::out_of_host_memory;  // Destructors take one too, to wait for a list.
}

void Context::give_back(PooledEvent* event) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(event);
}

ze::Result OrderedList::record(const PooledEvent& event) {
    const std::scoped_lock lock(mutex_);
    ze::Result result = loader().reset_event(event.handle);
    if (result == ze::success && event.is_timed)
        result = loader().append_timestamp(handle_, event.timestamp, nullptr, 0, nullptr);
    return result != ze::success ? result : loader().append_barrier(handle_, event.handle, 0, nullptr);
}

}  // namespace backplane::level_zero
