#pragma once

#include "partition/request.hpp"
#include "runtime/setback.hpp"

namespace backplane::core {

/// What the setbacks of one graph have shown that devices must not be given of it.
class Restrictions {
public:
    /// Takes more from the device each time, and in the end all. Returns false if it had nothing left.
    bool tighten(const Setback& setback);
    /// The code of the latest setback. Absent before the first.
    [[nodiscard]] std::optional<ErrorCode> latest() const { return latest_; }
    /// From each device that has had a setback to the message of its latest.
    [[nodiscard]] const std::map<std::string, std::string>& causes() const { return causes_; }

    void apply_to(PartitionRequest& request) const;
    /// Says that the graph or one of its regions has put these weights on the device.
    void count_weights(const std::string& device, std::uint64_t bytes) { devices_[device].weights += bytes; }

private:
    struct Record {
        std::uint64_t weights = 0;  ///< Since the latest setback.
        int setbacks = 0;
        std::map<Origin, std::string> failed_nodes;
        std::optional<Room> room;
        std::string failure;
    };

    std::map<std::string, Record> devices_;
    std::map<std::string, std::string> causes_;
    std::optional<ErrorCode> latest_;
};

/// Lowers what `memory` takes to `room`, unless it takes less already.
void limit_room(PartitionRequest& request, const std::string& memory, const Room& room);

}  // namespace backplane::core
