#pragma once

#include "runtime/device.hpp"

namespace backplane::core {

/// A device's failure that another device need not share: it cannot compile some nodes, or has no memory.
class Setback : public Error {
public:
    struct Facts {
        std::string device;
        std::vector<Origin> nodes = {};   ///< Those that it was working on, if that is known.
        std::uint64_t lacking_bytes = 0;  ///< 0 if that is not known.
    };

    Setback(const Error& error, Facts facts)
        : Error(error), facts_(std::make_shared<const Facts>(std::move(facts))) {}

    [[nodiscard]] const Facts& facts() const { return *facts_; }
    /// Throws it as an error that nobody will try to recover from.
    [[noreturn]] void give_up() const { fail(code(), what()); }

private:
    std::shared_ptr<const Facts> facts_;
};

/// Runs a call into `device` about `nodes`, and makes a `Setback` of each error that is one.
template <typename Call>
auto noting_setbacks(const Device& device, std::span<const Origin> nodes, const Call& call) {
    try {
        return call();
    } catch (const Setback&) {
        throw;
    } catch (const Error& error) {
        // The devices after one that computes in host memory would need the same memory.
        const bool lacks_own_memory = error.code() == ErrorCode::out_of_memory && !device.computes_on_host();
        if (!lacks_own_memory && error.code() != ErrorCode::compile_failed) throw;
        throw Setback(error, {device.id(), {nodes.begin(), nodes.end()}});
    }
}

}  // namespace backplane::core
