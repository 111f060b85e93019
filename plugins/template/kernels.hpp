#pragma once

#include <backplane/sdk/operation_kernel.hpp>

std::vector<backplane::OperationKernel> kernels();
