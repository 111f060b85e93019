#pragma once

// The embedding API in C++. It is header-only over <backplane/backplane.h>, which states the contracts.
// Failures throw `backplane::Error`. A copy of a runtime, device, tensor, model or compiled model is
// another handle on the same object.

#include <backplane/api/builder.hpp>
#include <backplane/api/context.hpp>
#include <backplane/api/support.hpp>
#include <backplane/api/verification.hpp>
