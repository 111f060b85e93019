#pragma once

#include "isolation/server/dispatcher.hpp"
#include "isolation/server/heap_view.hpp"
#include "isolation/server/objects.hpp"
#include "plugins/loader.hpp"

namespace backplane::core::isolation {

/// Passes the host's calls on to one plugin, and to one of its devices.
class Service {
public:
    Service(Dispatcher& dispatcher, HeapView heap, Logger logger);

private:
    void serve_discovery();
    void serve_provider();
    void serve_memory();
    void serve_kernels();
    void serve_streams();
    void serve_profiler();

    [[nodiscard]] Graph borrow(const SharedGraph& graph) const;
    /// A buffer as the plugin knows it.
    [[nodiscard]] DeviceBuffer localized(DeviceBuffer buffer) const;
    /// Gives the host an id, and destroys the object if the host has stopped listening.
    Id adopt(Job& job, auto object, std::shared_ptr<const void> parent = nullptr);

    Dispatcher& dispatcher_;
    HeapView heap_;
    Logger logger_;
    LoadedPlugin plugin_;
    std::unique_ptr<CustomHardwareProvider> provider_;
    bp_memory_space space_ = BP_MEMORY_DEVICE;
    bool allocates_outputs_ = false;
    Objects objects_;
};

}  // namespace backplane::core::isolation
