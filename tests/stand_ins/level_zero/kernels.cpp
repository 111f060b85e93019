// Modules and kernels, on PoCL.

#include <array>
#include <bit>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <sstream>
#include <vector>

#include <CL/cl.h>

#include "machine.hpp"

namespace stand_in {
namespace {

struct Pocl {
    cl_device_id device = nullptr;
    cl_context context = nullptr;
    cl_command_queue queue = nullptr;
};

const Pocl& pocl() {
    static const Pocl started = [] {
        // PoCL's usual way takes a branch after a barrier for all threads if the first one takes it.
        setenv("POCL_WORK_GROUP_METHOD", "cbs", 1);  // NOLINT(concurrency-mt-unsafe)
        Pocl made;
        cl_platform_id platform = nullptr;
        if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) std::abort();
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &made.device, nullptr);
        made.context = clCreateContext(nullptr, 1, &made.device, nullptr, nullptr, nullptr);
        made.queue = clCreateCommandQueueWithProperties(made.context, made.device, nullptr, nullptr);
        return made;
    }();
    return started;
}

struct Kernel {
    std::shared_ptr<_cl_kernel> code;
    std::vector<bool> is_address;
    std::vector<std::optional<std::uint64_t>> arguments;
    std::size_t threads = 0;
};

Kernel& kernel_at(ze_kernel_handle_t handle) {
    return *reinterpret_cast<Kernel*>(handle);
}

ze_result_t create_module(ze_context_handle_t /*context*/, ze_device_handle_t /*device*/,
                          const ze_module_desc_t* description, ze_module_handle_t* module,
                          ze_module_build_log_handle_t* /*log*/) {
    const std::string binary(reinterpret_cast<const char*>(description->pInputModule),
                             description->inputSize);
    if (description->format != ZE_MODULE_FORMAT_NATIVE || !binary.starts_with(binary_mark))
        return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    std::istringstream parts(binary.substr(binary_mark.size()));
    std::uint32_t device = 0;
    std::string options;
    std::string source;
    std::getline(parts >> std::hex >> device >> std::ws, options);
    std::getline(parts, source, '\0');
    if (device != gpu_id) return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    if (is("no_fp64") && source.find("double") != std::string::npos)
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;

    const std::scoped_lock lock(machine_mutex());
    const char* text = source.c_str();
    cl_program program = clCreateProgramWithSource(pocl().context, 1, &text, nullptr, nullptr);
    if (clBuildProgram(program, 0, nullptr, (options + " -w -cl-kernel-arg-info").c_str(), nullptr,
                       nullptr) != CL_SUCCESS) {
        std::array<char, 1 << 14> log{};
        clGetProgramBuildInfo(program, pocl().device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(),
                              nullptr);
        std::fputs(log.data(), stderr);
        clReleaseProgram(program);
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    *module = reinterpret_cast<ze_module_handle_t>(program);
    return ZE_RESULT_SUCCESS;
}

ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* description,
                          ze_kernel_handle_t* handle) {
    cl_kernel code = clCreateKernel(reinterpret_cast<cl_program>(module), description->pKernelName, nullptr);
    if (code == nullptr) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    auto* kernel = new Kernel{{code, clReleaseKernel}};
    cl_uint count = 0;
    clGetKernelInfo(code, CL_KERNEL_NUM_ARGS, sizeof(count), &count, nullptr);
    for (cl_uint index = 0; index < count; ++index) {
        cl_kernel_arg_address_qualifier space = 0;
        clGetKernelArgInfo(code, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof(space), &space, nullptr);
        kernel->is_address.push_back(space == CL_KERNEL_ARG_ADDRESS_GLOBAL);
    }
    kernel->arguments.resize(count);
    *handle = reinterpret_cast<ze_kernel_handle_t>(kernel);
    return ZE_RESULT_SUCCESS;
}

ze_result_t set_argument(ze_kernel_handle_t handle, std::uint32_t index, std::size_t size,
                         const void* value) {
    Kernel& kernel = kernel_at(handle);
    if (index >= kernel.arguments.size()) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    if (size != sizeof(std::uint64_t)) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    std::uint64_t bits = 0;
    if (value != nullptr) std::memcpy(&bits, value, size);
    if (value != nullptr && kernel.is_address[index] && !is_allocated(std::bit_cast<void*>(bits), 1))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    kernel.arguments[index] = bits;
    return ZE_RESULT_SUCCESS;
}

bool run(const Kernel& kernel, const ze_group_count_t& groups) {
    cl_kernel code = kernel.code.get();
    for (cl_uint index = 0; index < kernel.arguments.size(); ++index) {
        const std::uint64_t bits = *kernel.arguments[index];
        void* address = std::bit_cast<void*>(bits);
        if (kernel.is_address[index] && bits != 0 && !is_allocated(address, 1)) return false;
        const cl_int result = kernel.is_address[index] && bits != 0
                                  ? clSetKernelArgSVMPointer(code, index, address)
                                  : clSetKernelArg(code, index, sizeof(bits), &bits);
        if (result != CL_SUCCESS) return false;
    }
    const std::array<std::size_t, 2> all{groups.groupCountX * kernel.threads, groups.groupCountY};
    const std::array<std::size_t, 2> group{kernel.threads, 1};
    return clEnqueueNDRangeKernel(pocl().queue, code, 2, nullptr, all.data(), group.data(), 0, nullptr,
                                  nullptr) == CL_SUCCESS &&
           clFinish(pocl().queue) == CL_SUCCESS;
}

}  // namespace

void* allocate_shared(std::size_t size, std::size_t alignment) {
    // PoCL aligns to 128 bytes at most, so its own address is kept just before the result.
    constexpr std::size_t most = 4096;
    if (alignment > most) return nullptr;
    void* whole = clSVMAlloc(pocl().context, CL_MEM_READ_WRITE, size + most, 0);
    if (whole == nullptr) return nullptr;
    auto* memory = std::bit_cast<void**>((std::bit_cast<std::uintptr_t>(whole) + most) / most * most);
    memory[-1] = whole;
    return static_cast<void*>(memory);
}

void free_shared(void* memory) {
    clSVMFree(pocl().context, static_cast<void**>(memory)[-1]);
}

std::function<bool()> bind_launch(ze_kernel_handle_t handle, const ze_group_count_t& groups) {
    const Kernel& kernel = kernel_at(handle);
    for (const auto& argument : kernel.arguments) {
        if (!argument) return {};
    }
    return [kernel, groups] { return run(kernel, groups); };
}

}  // namespace stand_in

using namespace stand_in;

STAND_IN_EXPORT ze_result_t zeGetModuleProcAddrTable(ze_api_version_t /*version*/,
                                                     ze_module_dditable_t* table) {
    table->pfnCreate = create_module;
    table->pfnDestroy = [](ze_module_handle_t module) {
        clReleaseProgram(reinterpret_cast<cl_program>(module));
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetKernelProcAddrTable(ze_api_version_t /*version*/,
                                                     ze_kernel_dditable_t* table) {
    table->pfnCreate = create_kernel;
    table->pfnDestroy = [](ze_kernel_handle_t kernel) {
        delete &kernel_at(kernel);
        return ZE_RESULT_SUCCESS;
    };
    table->pfnGetProperties = [](ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
        *properties = {properties->stype, properties->pNext,
                       static_cast<std::uint32_t>(kernel_at(kernel).arguments.size())};
        return ZE_RESULT_SUCCESS;
    };
    table->pfnSetGroupSize = [](ze_kernel_handle_t kernel, std::uint32_t x, std::uint32_t y,
                                std::uint32_t z) {
        kernel_at(kernel).threads = x;
        return y * z == 1 ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    };
    table->pfnSetArgumentValue = set_argument;
    return ZE_RESULT_SUCCESS;
}
