#pragma once

#include "arguments.hpp"

// Each command prints its report, and returns false if that shows a mismatch. Failures are thrown.

namespace backplane::cli {

bool devices(const SharedArguments& shared, const DevicesArguments& arguments);
bool watch_devices(const SharedArguments& shared, const DevicesArguments& arguments);
bool measure_devices(const SharedArguments& shared, const DevicesArguments& arguments);
bool doctor(const SharedArguments& shared, const DoctorArguments& arguments);
bool run(const SharedArguments& shared, const RunArguments& arguments);
bool check(const SharedArguments& shared, const CheckArguments& arguments);
bool bench(const SharedArguments& shared, const BenchArguments& arguments);
bool profile(const SharedArguments& shared, const ProfileArguments& arguments);
bool explain(const SharedArguments& shared, const ExplainArguments& arguments);
bool verify(const SharedArguments& shared, const VerifyArguments& arguments);
bool conform(const SharedArguments& shared, const ConformArguments& arguments);
bool compile(const SharedArguments& shared, const CompileArguments& arguments);
bool cache(const SharedArguments& shared, const CacheArguments& arguments);
bool new_plugin(const SharedArguments& shared, const NewPluginArguments& arguments);

}  // namespace backplane::cli
