#include <stdio.h>

#include <backplane/backplane.h>

int main(void) {
    bp_runtime* runtime = NULL;
    bp_device* device = NULL;
    if (bp_runtime_create(NULL, &runtime, NULL) != BP_OK) return 1;
    const bp_code opened = bp_device_open(runtime, "cpu", &device, NULL);
    bp_device_release(device);
    bp_runtime_release(runtime);
    printf("backplane %s\n", bp_version());
    return opened;
}
