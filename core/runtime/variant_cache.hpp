#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <backplane/sdk/services.hpp>

namespace backplane::core {

/// One caller's terms for whatever has to be compiled on its behalf.
struct CompileTerms {
    enum class Mode : std::uint8_t {
        forbidden,
        allowed,
        warm_up,  ///< What is compiled or found is never evicted.
    };

    Mode mode = Mode::allowed;
    Services services{Executor(), Cancellation()};
    std::function<void(const char* stage, std::size_t done, std::size_t total)> progress;

    void report(const char* stage, std::size_t done, std::size_t total) const {
        if (progress) progress(stage, done, total);
        services.cancellation.throw_if_requested();
    }
};

/// What was compiled for particular shapes or values. Any thread may call any method.
template <typename Variant>
class VariantCache {
public:
    using Key = std::vector<std::int64_t>;

    /// Beyond this many that were not warmed up, the least recently used one goes.
    static constexpr std::size_t capacity = 32;

    /// Of simultaneous misses one calls `compile` and the others wait. A failure is not kept.
    std::shared_ptr<const Variant> find_or_compile(
        const Key& key, const CompileTerms& terms,
        const std::function<std::shared_ptr<const Variant>()>& compile) {
        std::shared_ptr<const Variant> evicted;  // Destroyed after the lock is released.
        std::unique_lock lock(mutex_);
        auto entry = entries_.find(key);
        for (; entry != entries_.end() && !entry->second.variant; entry = entries_.find(key)) {
            terms.services.cancellation.throw_if_requested();
            compiled_.wait_for(lock, cancellation_poll);
        }
        const bool is_new = entry == entries_.end();
        if (is_new) {
            if (terms.mode == CompileTerms::Mode::forbidden) {
                fail(ErrorCode::unsupported,
                     "nothing is compiled for these inputs, and compiling in a run is forbidden. Warm up for "
                     "them first");
            }
            entry = entries_.try_emplace(key).first;
            fill(entry, lock, compile);
        }
        entry->second.last_use = ++clock_;
        entry->second.is_kept = entry->second.is_kept || terms.mode == CompileTerms::Mode::warm_up;
        if (is_new && !entry->second.is_kept) evicted = evict();
        return entry->second.variant;
    }

    /// The most recently used one last.
    [[nodiscard]] std::vector<std::shared_ptr<const Variant>> variants() const {
        std::map<std::uint64_t, std::shared_ptr<const Variant>> by_use;
        const std::scoped_lock lock(mutex_);
        for (const auto& [key, entry] : entries_) {
            if (entry.variant) by_use.emplace(entry.last_use, entry.variant);
        }
        std::vector<std::shared_ptr<const Variant>> ordered;
        ordered.reserve(by_use.size());
        for (auto& [use, variant] : by_use) ordered.push_back(std::move(variant));
        return ordered;
    }

    /// For the owner's destructor: shows each variant once more, and lets go of them.
    void drain(const auto& visit) noexcept {
        for (const auto& entry : entries_) visit(entry.second.variant);
        entries_.clear();
    }

private:
    static constexpr std::chrono::milliseconds cancellation_poll{20};

    struct Entry {
        std::shared_ptr<const Variant> variant;  ///< Null while it is being compiled.
        std::uint64_t last_use = 0;
        bool is_kept = false;
    };
    using Position = std::map<Key, Entry>::iterator;

    void fill(Position entry, std::unique_lock<std::mutex>& lock, const auto& compile) {
        lock.unlock();
        std::shared_ptr<const Variant> variant;
        std::exception_ptr failure;
        try {
            variant = compile();
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        compiled_.notify_all();
        if (failure) {
            entries_.erase(entry);
            std::rethrow_exception(failure);
        }
        entry->second.variant = std::move(variant);
    }

    std::shared_ptr<const Variant> evict() {
        std::size_t count = 0;
        auto oldest = entries_.end();
        for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
            if (!entry->second.variant || entry->second.is_kept) continue;
            if (count++ == 0 || entry->second.last_use < oldest->second.last_use) oldest = entry;
        }
        return count > capacity ? std::move(entries_.extract(oldest).mapped().variant) : nullptr;
    }

    mutable std::mutex mutex_;
    std::condition_variable compiled_;
    std::map<Key, Entry> entries_;
    std::uint64_t clock_ = 0;
};

}  // namespace backplane::core
