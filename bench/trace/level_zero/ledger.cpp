#include "bench/trace/level_zero/ledger.hpp"

namespace fuselab::bench::level_zero {
namespace {

constexpr const char* unseen_list = "used a command list that was made out of the tracing layer's sight";
constexpr const char* unseen_kernel = "launched a kernel that was made out of the tracing layer's sight";

} // namespace

Ledger::Ledger(std::string folder) : file_(std::move(folder)) {}

void Ledger::create_kernel(Handle kernel, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = name_indices_.try_emplace(name, names_.size());
    if (is_new) {
        names_.push_back(name.substr(0, name.find('\n')));
    }
    kernels_[kernel] = entry->second;
}

void Ledger::create_list(Handle list, bool immediate) {
    const std::scoped_lock lock(mutex_);
    lists_[list] = {.immediate = immediate};
}

void Ledger::clone_list(Handle original, Handle clone) {
    const std::scoped_lock lock(mutex_);
    lists_[clone] = {.held = held_by(original)};
}

void Ledger::reset_list(Handle list) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = lists_.find(list); found != lists_.end()) {
        found->second.held = {};
    }
}

void Ledger::append_kernel(Handle list, Handle kernel) {
    const std::scoped_lock lock(mutex_);
    const auto found = kernels_.find(kernel);
    append(list, found != kernels_.end() ? Work{.kernels = {found->second}} : Work{.unknown = unseen_kernel});
}

void Ledger::append_list(Handle list, Handle appended) {
    const std::scoped_lock lock(mutex_);
    append(list, held_by(appended));
}

void Ledger::append_unknown(Handle list, const std::string& what) {
    const std::scoped_lock lock(mutex_);
    append(list, {.unknown = what});
}

void Ledger::execute(Handle list) {
    const std::scoped_lock lock(mutex_);
    launch(held_by(list));
}

void Ledger::give_up(const std::string& what) {
    const std::scoped_lock lock(mutex_);
    launch({.unknown = what});
}

void Ledger::finish() {
    const std::scoped_lock lock(mutex_);
    file_.write_end();
}

Ledger::Work Ledger::held_by(Handle list) const {
    const auto found = lists_.find(list);
    return found != lists_.end() ? found->second.held : Work{.unknown = unseen_list};
}

void Ledger::append(Handle list, const Work& work) {
    const auto found = lists_.find(list);
    if (found == lists_.end()) {
        launch({.unknown = unseen_list});
    } else if (found->second.immediate) {
        launch(work);
    } else {
        Work& held = found->second.held;
        held.kernels.insert(held.kernels.end(), work.kernels.begin(), work.kernels.end());
        held.unknown = held.unknown.empty() ? work.unknown : held.unknown;
    }
}

void Ledger::launch(const Work& work) {
    if (!work.kernels.empty()) {
        file_.write_launches(work.kernels, names_);
    }
    if (!work.unknown.empty() && reported_.insert(work.unknown).second) {
        file_.write_error("the count is incomplete: the program " + work.unknown);
    }
}

} // namespace fuselab::bench::level_zero
