#pragma once

// What any plugin written in C++ needs. See docs/sdk.md. The headers that only some need are slow to compile,
// so include them by name: per_operation.hpp, patterns.hpp, onnx.hpp and operators.hpp in <backplane/sdk/>.

#include <backplane/graph/operations.hpp>
#include <backplane/sdk/arena.hpp>
#include <backplane/sdk/caching_memory.hpp>
#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/export.hpp>
#include <backplane/sdk/host.hpp>
#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/run_statistics.hpp>
#include <backplane/sdk/single_device.hpp>
#include <backplane/sdk/worker_stream.hpp>
