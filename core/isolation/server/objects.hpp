#pragma once

#include <mutex>
#include <variant>

#include "isolation/protocol.hpp"

namespace backplane::core::isolation {

/// What the host holds by id. A call shares what it uses, since a host that has abandoned the call may
/// destroy that meanwhile. Any thread may call any method.
class Objects {
public:
    /// 0 for null.
    template <typename Object>
    Id add(std::unique_ptr<Object> object, std::shared_ptr<const void> parent = nullptr) {
        if (!object) return 0;
        std::shared_ptr<Object> shared(object.release(), [parent = std::move(parent)](Object* owned) mutable {
            delete owned;
            parent.reset();
        });
        const std::scoped_lock lock(mutex_);
        objects_.emplace(++last_, std::move(shared));
        return last_;
    }

    template <typename Object>
    std::shared_ptr<Object> get(Id id) {
        const std::scoped_lock lock(mutex_);
        return std::get<std::shared_ptr<Object>>(objects_.at(id));
    }

    /// Null for 0.
    template <typename Object>
    std::shared_ptr<Object> get_optional(Id id) {
        return id != 0 ? get<Object>(id) : nullptr;
    }

    void remove(Id id) {
        std::unique_lock lock(mutex_);
        const auto removed = objects_.extract(id);
        lock.unlock();  // The plugin's destructor may take long.
    }

private:
    using Any = std::variant<std::shared_ptr<CustomKernel>, std::shared_ptr<KernelState>,
                             std::shared_ptr<Stream>, std::shared_ptr<Event>>;

    std::mutex mutex_;
    std::map<Id, Any> objects_;
    Id last_ = 0;
};

}  // namespace backplane::core::isolation
