#pragma once

#include "kernel_interface.hpp"

namespace stand_in {

using Entry = void (*)(const StandInLaunch*);

/// Runs one block, each thread on a fiber until it has to wait, so that a missing barrier gives a wrong
/// answer. False if its threads wait for one another for ever. One call at a time.
bool run_block(Entry entry, StandInLaunch launch, unsigned threads, unsigned warp);

}  // namespace stand_in
