#pragma once

// Everything that a plugin written in C++ needs. See docs/plugins.md.

#include <backplane/graph/operations.hpp>
#include <backplane/sdk/arena.hpp>
#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/export.hpp>
#include <backplane/sdk/host.hpp>
