#include <future>

#include "conformance/groups.hpp"
#include "conformance/workload.hpp"

namespace backplane::core::conformance {
namespace {

/// Large enough for a copy to be under way when the next call comes.
constexpr std::size_t copy_size = 200001;

std::unique_ptr<Stream> stream_of(const Rig& rig) {
    std::unique_ptr<Stream> stream = rig.provider().create_stream();
    if (!stream) skip("it has no streams");
    return stream;
}

/// Bytes on their way to the device and back.
struct Parcel {
    explicit Parcel(Rig& rig)
        : memory(rig.memory()),
          sent(random_bytes(copy_size, rig.random())),
          received(copy_size),
          buffer(memory, received) {}

    /// Only the last of many copies brings the right bytes, which keeps the stream busy.
    void send(Stream& stream) const {
        for (int i = 0; i < 16; ++i) memory.copy_to_device(zeros, buffer.range(), &stream);
        memory.copy_to_device(sent, buffer.range(), &stream);
    }
    void fetch(Stream& stream) { memory.copy_from_device(buffer.range(), received, &stream); }

    DeviceMemory& memory;
    Bytes sent;
    Bytes received;
    Bytes zeros = Bytes(copy_size);
    GuardedBuffer buffer;
};

void check_order_of_copies(Rig& rig) {
    const auto stream = stream_of(rig);
    DeviceMemory& memory = rig.memory();
    const GuardedBuffer first(memory, Bytes(copy_size));
    const GuardedBuffer second(memory, Bytes(copy_size));
    const bool passes_through = memory.are_compatible(first.range(), second.range());
    std::vector<std::pair<Bytes, Bytes>> trips(8);
    const Drain drain(stream.get());
    for (auto& [sent, received] : trips) {
        sent = random_bytes(copy_size, rig.random());
        received.resize(copy_size);
    }
    for (auto& [sent, received] : trips) {
        memory.copy_to_device(sent, first.range(), stream.get());
        if (passes_through) memory.copy_between(first.range(), second.range(), stream.get());
        memory.copy_from_device((passes_through ? second : first).range(), received, stream.get());
    }
    stream->synchronize();
    for (const auto& [sent, received] : trips)
        expect_same_bytes(received, sent, "queued copies through one buffer, after synchronize");
}

/// As in a real run: the inputs arrive, the kernel runs, the outputs leave, and the buffers are used again.
void check_order_of_executions(Rig& rig) {
    stream_of(rig);
    for_each_workload(rig, [&](Proven& work) {
        const auto stream = stream_of(rig);
        const Sample other = work.trial.sample(work.sample.symbols, rig);
        const Prepared prepared(*work.kernel, work.trial.graph, other.symbols, rig.services());
        Launch launch(rig, prepared, other.inputs);
        const auto send = [&](const HostTensors& inputs) {
            for (std::size_t i = 0; i < inputs.size(); ++i)
                rig.memory().copy_to_device(inputs[i].elements->bytes(), launch.arguments().inputs[i],
                                            stream.get());
        };
        Parcel delay(rig);
        std::vector<Bytes> received;
        received.reserve(work.sample.expected.size());
        const Drain drain(stream.get());
        delay.send(*stream);
        send(work.sample.inputs);
        launch.start(stream.get());
        for (const Expected& expected : work.sample.expected) {
            DeviceBuffer output = launch.arguments().outputs[received.size()];
            output.size = expected.tensor.elements->bytes().size();
            rig.memory().copy_from_device(output, received.emplace_back(output.size), stream.get());
        }
        send(other.inputs);
        stream->synchronize();

        HostTensors outputs = launch.finish();
        for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].elements = make_weight(received[i]);
        during("queued between the copies of its inputs and outputs",
               [&] { expect_agreement(outputs, work.sample.expected); });
    });
}

void check_events(Rig& rig) {
    const auto stream = stream_of(rig);
    during("waiting for an event on an empty stream", [&] { stream->record()->wait(); });
    const auto after_a_trip = [&](const std::string& moment, const std::function<bool(Event&)>& has_ended) {
        Parcel parcel(rig);
        const Drain drain(stream.get());
        parcel.send(*stream);
        parcel.fetch(*stream);
        const std::unique_ptr<Event> event = stream->record();
        if (has_ended(*event)) {
            expect_same_bytes(parcel.received, parcel.sent,
                              "the copies before an event had not ended " + moment);
            expect(event->is_done(), "an event is not done ", moment);
        }
        event->wait();
    };
    after_a_trip("when it said that it was done", [](Event& event) { return event.is_done(); });
    after_a_trip("after waiting for it", [](Event& event) {
        event.wait();
        return true;
    });
    after_a_trip("after another thread waited for it", [](Event& event) {
        std::async(std::launch::async, [&] { event.wait(); }).get();
        return true;
    });
    after_a_trip("after its stream was synchronised", [&](Event& /*event*/) {
        stream->synchronize();
        return true;
    });
}

void check_wait_for(Rig& rig) {
    const auto sender = stream_of(rig);
    const auto receiver = stream_of(rig);
    for (int round = 0; round < 4; ++round) {
        Parcel parcel(rig);
        std::unique_ptr<Event> sent;
        const Drain drain_receiver(receiver.get());
        const Drain drain_sender(sender.get());
        parcel.send(*sender);
        sent = sender->record();
        receiver->wait_for(*sent);
        parcel.fetch(*receiver);
        receiver->synchronize();
        expect_same_bytes(parcel.received, parcel.sent,
                          "a copy did not wait for the event of another stream");
    }
}

void check_synchronizing_the_device(Rig& rig) {
    const auto first = stream_of(rig);
    const auto second = stream_of(rig);
    // A plugin that computes in the host's memory need not have a memory table, where this entry is.
    if (rig.memory().space() == BP_MEMORY_HOST) skip("it has no memory of its own");
    Parcel one(rig);
    Parcel other(rig);
    const Drain drain_first(first.get());
    const Drain drain_second(second.get());
    for (const auto& [parcel, stream] : {std::pair{&one, first.get()}, {&other, second.get()}}) {
        parcel->send(*stream);
        parcel->fetch(*stream);
    }
    rig.memory().synchronize();
    for (const Parcel* parcel : {&other, &one})
        expect_same_bytes(parcel->received, parcel->sent,
                          "the memory's synchronize did not wait for every stream");
}

/// Only an index that is out of range is sure to fail.
Trial failing_workload(Rig& rig) {
    for (const Op op : {Op::gather, Op::scatter}) {
        for (const DataTypeInfo& type : data_types) {
            const Variants variants = variants_of(op, type.type);
            const Variant& variant = *std::ranges::find(variants, true, &Variant::must_fail);
            if (auto workload = as_one_subgraph(rig, trial_of(variant, op, type.type, rig)))
                return std::move(*workload);
        }
    }
    skip("it takes neither gather nor scatter, so no run of it has to fail");
}

void check_failure(Rig& rig) {
    const auto stream = stream_of(rig);
    const Trial trial = failing_workload(rig);
    const auto kernel = rig.compile(trial.graph);
    const Prepared prepared(*kernel, trial.graph, {}, rig.services());
    const HostTensors inputs = trial.sample({}, rig).inputs;
    if (!error_of([&] { Launch(rig, prepared, inputs).start(); }))
        skip("an index that is out of range does not fail even without a stream");

    for (const bool through_an_event : {false, true}) {
        Launch launch(rig, prepared, inputs);
        Parcel parcel(rig);
        const Drain drain(stream.get());
        const auto error = error_of([&] {
            launch.start(stream.get());
            parcel.send(*stream);  // Later work that succeeds must not hide the failure.
            through_an_event ? stream->record()->wait() : stream->synchronize();
        });
        expect(error.has_value(), "the failure of queued work did not reach ",
               through_an_event ? "a later event" : "synchronize");
        // Whether this reports it once more depends on where it showed first.
        error_of([&] { stream->synchronize(); });
        during("after its failure was reported, the stream cannot be used", [&] {
            parcel.send(*stream);
            parcel.fetch(*stream);
            stream->synchronize();
            expect_same_bytes(parcel.received, parcel.sent, "a copy there and back");
        });
    }
}

/// What a call is lent is changed as soon as it returns: to other buffers, so that using it does no harm.
void check_arguments_of_executions(Rig& rig) {
    stream_of(rig);
    for_each_workload(rig, [&](Proven& work) {
        const auto stream = stream_of(rig);
        const Prepared prepared(*work.kernel, work.trial.graph, work.sample.symbols, rig.services());
        Launch launch(rig, prepared, work.sample.inputs);
        Launch decoy(rig, prepared, work.trial.sample(work.sample.symbols, rig).inputs);
        decoy.start();
        std::atomic<bool> has_returned = false;
        const bp_cancellation lent{sizeof(bp_cancellation), &has_returned, [](void* flag) -> std::int32_t {
                                       return *static_cast<std::atomic<bool>*>(flag) ? 1 : 0;
                                   }};
        Parcel delay(rig);
        const Drain drain(stream.get());
        delay.send(*stream);
        launch.start(stream.get(), Cancellation(&lent));
        has_returned = true;
        std::ranges::fill(launch.arguments().symbols, 1);
        std::ranges::copy(decoy.arguments().inputs, launch.arguments().inputs.begin());
        std::ranges::copy(decoy.arguments().outputs, launch.arguments().outputs.begin());
        during("with the arrays and services of the call changed after it returned", [&] {
            stream->synchronize();
            expect_agreement(launch.finish(), work.sample.expected);
        });
    });
}

void check_arguments_of_copies(Rig& rig) {
    const auto stream = stream_of(rig);
    Parcel parcel(rig);
    Parcel decoy(rig);
    DeviceBuffer lent = parcel.buffer.range();
    const Drain drain(stream.get());
    decoy.send(*stream);
    rig.memory().copy_to_device(parcel.sent, lent, stream.get());
    rig.memory().copy_from_device(lent, parcel.received, stream.get());
    lent = decoy.buffer.range();
    stream->synchronize();
    const std::string what = "with the description of its buffer changed after the call, a queued copy";
    expect_same_bytes(parcel.buffer.read("the target"), parcel.sent, what + " to the device");
    expect_same_bytes(parcel.received, parcel.sent, what + " from the device");
}

}  // namespace

Checks queue_checks() {
    return {
        plain_check("queues/order/copies", check_order_of_copies),
        plain_check("queues/order/executions", check_order_of_executions),
        plain_check("queues/events", check_events),
        plain_check("queues/wait_for", check_wait_for),
        plain_check("queues/synchronize", check_synchronizing_the_device),
        plain_check("queues/failure", check_failure),
        plain_check("queues/arguments/copies", check_arguments_of_copies),
        plain_check("queues/arguments/executions", check_arguments_of_executions),
    };
}

}  // namespace backplane::core::conformance
