#pragma once

// Between the stand-in driver and a kernel that is compiled for the host. It includes nothing, to compile
// quickly.

struct StandInIndex {
    unsigned x;
    unsigned y;
};

struct StandInLaunch {
    void** parameters;
    StandInIndex grid;
    StandInIndex block;
    StandInIndex thread;
    void (*barrier)();
    unsigned long long (*shuffle_xor)(unsigned long long bits, int distance);
    /// Waits for the warp, and gives what each of its lanes has shown.
    const void* const* (*show)(const void* own);
    unsigned warp;
    /// Where the host finds an address of the device.
    void* (*translate)(unsigned long long address);
};
