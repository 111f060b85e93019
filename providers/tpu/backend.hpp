#pragma once

#include "common/activity.hpp"
#include "tpu/memory.hpp"

namespace backplane::tpu {

/// What the kernels of one opened device share.
struct Backend : Activity {
    Backend(std::shared_ptr<Client> its_client, std::uint32_t index, std::string its_kind)
        : client(std::move(its_client)), kind(std::move(its_kind)), memory(*client, index, profiler) {}

    [[nodiscard]] bool is_lost() const { return client->is_lost(); }

    const std::shared_ptr<Client> client;
    const std::string kind;
    TpuMemory memory;
};

}  // namespace backplane::tpu
