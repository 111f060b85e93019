#include <backplane/sdk.hpp>

#include "cuda/compiler.hpp"
#include "cuda/cublas_lt.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvml.hpp"
#include "gpu_runtime/discovery.hpp"

namespace backplane::cuda {
namespace {

class CudaDiscovery final : public gpu_runtime::GpuDiscovery {
public:
    CudaDiscovery()
        : GpuDiscovery({open_driver,
                        open_compiler,
                        {wanted_driver(), wanted_compiler(), CublasLt::wanted(), Nvml::wanted()}}) {}
};

}  // namespace
}  // namespace backplane::cuda

BACKPLANE_EXPORT_PLUGIN(backplane::cuda::CudaDiscovery);
