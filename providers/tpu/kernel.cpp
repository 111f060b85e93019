#include "tpu/kernel.hpp"

#include "codegen/operand.hpp"

namespace backplane::tpu {
namespace {

using Clock = std::chrono::steady_clock;
using stablehlo::Parameter;

double milliseconds(Clock::duration time) {
    return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

/// One execution. The batch goes through in **rounds**, in each of which every replica has a chunk of it.
class TpuKernel::Run {
public:
    Run(const TpuKernel& kernel, const Execution& execution)
        : kernel_(kernel),
          module_(kernel.program_.module),
          client_(*kernel.backend_.client),
          memory_(kernel.backend_.memory),
          profiler_(kernel.backend_.profiler),
          execution_(execution),
          per_core_(static_cast<std::uint64_t>(std::max<std::int64_t>(kernel.program_.batch_per_core, 1))),
          batch_(kernel.program_.batch_per_core != 0 ? static_cast<std::uint64_t>(execution.symbols.front())
                                                     : 1),
          uploads_(client_, static_cast<std::size_t>(kernel.program_.options.prefetch_depth)) {}

    void perform() {
        const std::uint64_t each_round = per_core_ * kernel_.replicas_;
        const auto depth = static_cast<std::size_t>(kernel_.program_.options.prefetch_depth);
        if (batch_ != 0) take_inputs();
        for (std::uint64_t first = 0; first < batch_; first += each_round) {
            execution_.services.cancellation.throw_if_requested();
            if (rounds_.size() == depth) finish_oldest();
            start_round(first);
        }
        while (!rounds_.empty()) finish_oldest();
        uploads_.wait_until(0);
    }

private:
    struct Round {
        std::uint64_t first;
        Arguments arguments;
        std::unique_ptr<Executable::Launch> launch = {};
        std::uint64_t donated = 0;
    };

    [[nodiscard]] bool is_split(const Parameter& parameter) const {
        return kernel_.program_.splits[parameter.input.value()];
    }

    void take_inputs() {
        for (const Parameter& parameter : module_.parameters) {
            std::shared_ptr<Content>& content = inputs_.emplace_back();
            if (!parameter.input) continue;
            const std::uint64_t size =
                is_split(parameter) ? parameter.type.bytes() / per_core_ * batch_ : parameter.type.bytes();
            const bool expires =
                !execution_.expiring.empty() && execution_.expiring[parameter.input.value()] != 0;
            content =
                memory_.content_of(range_of(execution_.inputs[parameter.input.value()], 0, size), expires);
        }
    }

    /// Beyond the batch, a chunk repeats the last row, whose indices are in range.
    void upload_chunk(std::size_t number, std::uint64_t first, std::size_t replica, Arguments& arguments) {
        const Parameter& parameter = module_.parameters[number];
        const Content::Bytes whole = inputs_[number]->on_host(client_);
        const std::uint64_t row = parameter.type.bytes() / per_core_;
        if (!is_split(parameter) || first + per_core_ <= batch_)
            return kernel_.spread(number, whole->data() + (is_split(parameter) ? first * row : 0), whole,
                                  replica, uploads_, arguments);
        const auto chunk = std::make_shared<std::vector<std::byte>>(parameter.type.bytes());
        for (std::uint64_t own = 0; own < per_core_; ++own)
            std::copy_n(whole->data() + (std::min(first + own, batch_ - 1) * row), row,
                        chunk->data() + (own * row));
        kernel_.spread(number, chunk->data(), chunk, replica, uploads_, arguments);
    }

    void start_round(std::uint64_t first) {
        const Clock::time_point start = Clock::now();
        Round& round = rounds_.emplace_back(Round{first, kernel_.weights_});
        const std::span devices = kernel_.executable_.devices();
        const bool is_plain = devices.size() == 1 && batch_ == per_core_;
        Integers spared;
        for (std::size_t number = 0; number < inputs_.size(); ++number) {
            const Parameter& parameter = module_.parameters[number];
            if (!inputs_[number]) continue;
            if (is_plain) {
                round.arguments[0][number] = std::exchange(inputs_[number], nullptr)
                                                 ->on_device(client_, parameter.type, devices[0], uploads_);
            }
            for (std::size_t replica = 0; !is_plain && replica < kernel_.replicas_; ++replica)
                upload_chunk(number, first + (replica * per_core_), replica, round.arguments);
            if (!parameter.is_donor) continue;
            // Memory that still shows it, or another parameter, has a share in it too.
            if (round.arguments[0][number].use_count() > 1) {
                spared.push_back(static_cast<std::int64_t>(number));
            } else {
                ++round.donated;
            }
        }
        if (profiler_.is_recording())
            profiler_.record({.name = kernel_.name_ + ".upload",
                              .total_ms = milliseconds(Clock::now() - start),
                              .kind = OperationKind::copy},
                             start);

        std::vector<std::vector<PJRT_Buffer*>> buffers(devices.size());
        for (std::size_t device = 0; device < devices.size(); ++device) {
            for (const std::shared_ptr<Array>& array : round.arguments[device])
                buffers[device].push_back(array->buffer.get());
        }
        std::unique_lock lock(client_.launch_order, std::defer_lock);
        if (devices.size() > 1) lock.lock();
        round.launch = kernel_.executable_.start(buffers, spared);
        if (profiler_.is_recording()) round.launch->watch();
        ++kernel_.backend_.launches;
    }

    std::shared_ptr<Content> result_of(Round& round, std::size_t replica, std::size_t number,
                                       const Type& type) const {
        const Tiling& tiling = kernel_.tilings_.results[number];
        const auto array_on = [&](std::size_t partition) {
            const std::size_t device = (replica * kernel_.partitions_) + partition;
            return std::make_shared<Array>(std::move(round.launch->results[device][number]),
                                           tiling.tile_of(type), kernel_.executable_.devices()[device]);
        };
        if (tiling.is_whole()) return std::make_shared<Content>(array_on(0));
        std::vector<std::byte> whole(type.bytes());
        std::vector<std::byte> tile(tiling.tile_of(type).bytes());
        for (std::size_t partition = 0; partition < kernel_.partitions_; ++partition) {
            client_.download(*array_on(partition), tile);
            tiling.paste(type, tile.data(), partition, whole.data());
        }
        return std::make_shared<Content>(std::move(whole));
    }

    void report_fault(Round& round, std::size_t replica) const {
        std::array<std::int64_t, 2> fault{};
        result_of(round, replica, module_.results.size(), {DataType::i64, {2}})
            ->read(client_, 0, std::as_writable_bytes(std::span(fault)));
        if (fault[0] == 0) return;
        const stablehlo::Check& check = module_.checks.at(static_cast<std::size_t>(fault[0] - 1));
        codegen::IndexFault{fault[0], fault[1], check.extent}.report(check.origins);
    }

    /// The devices take rounds in turn, so one starts no earlier than the one before has ended.
    void profile(const Round& round) {
        const Clock::time_point start = std::max(round.launch->start, latest_end_);
        latest_end_ = std::max(start, round.launch->end());
        OperationProfile call = kernel_.one_launch();
        call.total_ms = milliseconds(latest_end_ - start);
        call.vendor_metrics["donated_buffers"] = static_cast<double>(round.donated);
        profiler_.record(call, start);
    }

    void finish_oldest() {
        Round& round = rounds_.front();
        round.launch->wait();
        if (profiler_.is_recording()) profile(round);
        for (std::uint64_t replica = 0, first = round.first; replica < kernel_.replicas_ && first < batch_;
             ++replica, first += per_core_) {
            if (module_.tells_of_faults()) report_fault(round, replica);
            for (std::size_t number = 0; number < module_.results.size(); ++number) {
                const auto& [type, output] = module_.results[number];
                const std::uint64_t row = type.bytes() / per_core_;
                memory_.show(range_of(execution_.outputs[output], first * row,
                                      std::min(per_core_, batch_ - first) * row),
                             result_of(round, replica, number, type));
            }
        }
        rounds_.pop_front();
    }

    const TpuKernel& kernel_;
    const stablehlo::Module& module_;
    Client& client_;
    TpuMemory& memory_;
    HostTimerProfiler& profiler_;
    const Execution& execution_;
    std::uint64_t per_core_;
    std::uint64_t batch_;  ///< If it is not split, the whole counts as a batch of one.
    std::vector<std::shared_ptr<Content>> inputs_;  ///< By parameter.
    Uploads uploads_;
    std::deque<Round> rounds_;
    Clock::time_point latest_end_;
};

TpuKernel::TpuKernel(std::string name, Backend& backend, Program program, Executable executable,
                     const Services& services)
    : name_(std::move(name)),
      backend_(backend),
      program_(std::move(program)),
      executable_(std::move(executable)),
      replicas_(static_cast<std::size_t>(program_.options.replicas)),
      partitions_(static_cast<std::size_t>(program_.options.partitions)) {
    const std::vector<Parameter>& parameters = program_.module.parameters;
    const std::size_t results = program_.module.results.size() + (program_.module.tells_of_faults() ? 1 : 0);
    if (executable_.devices().size() != replicas_ * partitions_)
        fail(ErrorCode::unsupported, "the executable runs on devices of other hosts too");
    tilings_ = partitions_ > 1
                   ? executable_.tilings()
                   : Tilings{std::vector<Tiling>(parameters.size()), std::vector<Tiling>(results)};
    if (tilings_.parameters.size() != parameters.size() || tilings_.results.size() != results)
        fail(ErrorCode::compile_failed, "XLA does not tell how it has sharded the parameters and results");

    backend_.client->use([&] { upload_weights(services); });
    if (!program_.options.names_nodes) program_.module.text = std::string();
}

void TpuKernel::upload_weights(const Services& services) {
    std::vector<Parameter>& parameters = program_.module.parameters;
    weights_.assign(replicas_ * partitions_, std::vector<std::shared_ptr<Array>>(parameters.size()));
    Uploads uploads(*backend_.client, static_cast<std::size_t>(program_.options.prefetch_depth));
    for (std::size_t number = 0; number < parameters.size(); ++number) {
        services.cancellation.throw_if_requested();
        const Weight weight = std::exchange(parameters[number].weight, nullptr);
        if (!weight) continue;
        const std::shared_ptr<const void> in_use(weight.get(),
                                                 [weight](const void*) { weight->release_pages(); });
        for (std::size_t replica = 0; replica < replicas_; ++replica)
            spread(number, weight->bytes().data(), in_use, replica, uploads, weights_);
        weight_bytes_ += weights_[0][number]->type.bytes();
    }
    uploads.wait_until(0);
}

void TpuKernel::spread(std::size_t parameter, const std::byte* bytes,
                       const std::shared_ptr<const void>& owner, std::size_t replica, Uploads& uploads,
                       Arguments& arguments) const {
    const Type& type = program_.module.parameters[parameter].type;
    const Tiling& tiling = tilings_.parameters[parameter];
    for (std::size_t partition = 0; partition < partitions_; ++partition) {
        const std::size_t number = (replica * partitions_) + partition;
        PJRT_Device* device = executable_.devices()[number];
        if (tiling.is_whole()) {
            arguments[number][parameter] = uploads.start(bytes, type, device, owner);
        } else {
            const auto tile = std::make_shared<std::vector<std::byte>>(tiling.cut(type, bytes, partition));
            arguments[number][parameter] = uploads.start(tile->data(), tiling.tile_of(type), device, tile);
        }
    }
}

void TpuKernel::execute(const Execution& execution) {
    const Clock::time_point start = Clock::now();
    backend_.client->use([&] { Run(*this, execution).perform(); });
    const Clock::duration time = Clock::now() - start;
    runs_.record(time);
    backend_.runs.record(time);
}

const OperationProfile& TpuKernel::one_launch() const {
    describing_launch_.perform([this] {
        one_launch_ = {.name = name_ + ".run",
                       .nodes = program_.nodes,
                       .flops = executable_.cost("flops"),
                       .moved_bytes = executable_.cost("bytes accessed")};
    });
    return one_launch_;
}

}  // namespace backplane::tpu
