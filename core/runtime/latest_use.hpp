#pragma once

#include <mutex>

#include "runtime/device.hpp"

namespace backplane::core {

/// Where the caller's tensors are.
struct BindingLayout {
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    std::vector<bool> overlaps_an_input;  ///< By output.

    bool operator==(const BindingLayout&) const = default;
};

/// What a program was most recently planned for, which its explanation describes. Any thread may call it.
class LatestUse {
public:
    struct Facts {
        std::optional<SymbolValues> symbols;
        std::optional<BindingLayout> layout;
        std::vector<std::shared_ptr<const Device>> devices;  ///< Keeps those of `layout` alive.
    };

    void note(const SymbolValues& symbols) {
        const std::scoped_lock lock(mutex_);
        facts_.symbols = symbols;
    }

    void note(const BindingLayout& layout) {
        const std::scoped_lock lock(mutex_);
        if (facts_.layout == layout) return;
        facts_.layout = layout;
        facts_.devices.clear();
        for (const auto* places : {&layout.inputs, &layout.outputs}) {
            for (const Place place : *places) {
                if (place != nullptr) facts_.devices.push_back(place->shared_from_this());
            }
        }
    }

    [[nodiscard]] Facts get() const {
        const std::scoped_lock lock(mutex_);
        return facts_;
    }

private:
    mutable std::mutex mutex_;
    Facts facts_;
};

}  // namespace backplane::core
