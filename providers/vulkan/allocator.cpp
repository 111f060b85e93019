// The Vulkan Memory Allocator is a header, and this is where its code is compiled.

#define VMA_IMPLEMENTATION
#define VMA_ASSERT(condition) static_cast<void>(0)
#include <vma/vk_mem_alloc.h>
