#include "bench/trace/level_zero/ledger.hpp"

#include <cstring>

namespace fuselab::bench::level_zero {
namespace {

constexpr const char* unseen_list = "used a command list that was made out of the tracing layer's sight";
constexpr const char* unseen_kernel = "launched a kernel that was made out of the tracing layer's sight";

} // namespace

Ledger::Ledger(std::string folder, bool keeps_arguments)
    : file_(std::move(folder)), keeps_arguments_(keeps_arguments) {}

void Ledger::create_kernel(Handle kernel, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = name_indices_.try_emplace(name, names_.size());
    if (is_new) {
        names_.push_back(name.substr(0, name.find('\n')));
    }
    kernels_[kernel] = {entry->second};
}

/// A SYCL kernel's captures come one by one, or as structures. Intel's device addresses use all 64 bits.
void Ledger::set_argument(Handle kernel, std::uint32_t index, std::span<const std::byte> value) {
    std::string words;
    for (std::uint64_t word = 0; value.size() >= sizeof word; value = value.subspan(sizeof word)) {
        std::memcpy(&word, value.data(), sizeof word);
        words += word >> 32U != 0 ? " " + std::to_string(word) : "";
    }
    const std::scoped_lock lock(mutex_);
    if (const auto found = kernels_.find(kernel); found != kernels_.end()) {
        found->second.arguments[index] = words;
    }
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

CallId Ledger::append_kernel(Handle list, Handle kernel) {
    const std::scoped_lock lock(mutex_);
    const auto found = kernels_.find(kernel);
    if (found == kernels_.end()) {
        append(list, {.unknown = unseen_kernel});
        return ++last_call_;
    }
    Command command{found->second.name};
    if (keeps_arguments_) {
        command.words.emplace();
        for (const auto& [index, words] : found->second.arguments) {
            *command.words += words;
        }
    }
    append(list, {.commands = {command}});
    return last_call_;
}

CallId Ledger::append_copy(Handle list, const void* source, const void* destination) {
    const auto word = [](const void* pointer) {
        return " " + std::to_string(reinterpret_cast<std::uintptr_t>(pointer));
    };
    const std::scoped_lock lock(mutex_);
    append(list, {.commands = {Command{std::nullopt, word(source) + word(destination)}}});
    return last_call_;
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

void Ledger::add_time(CallId call, std::int64_t nanoseconds) {
    const std::scoped_lock lock(mutex_);
    file_.write_time(call, nanoseconds);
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
        held.commands.insert(held.commands.end(), work.commands.begin(), work.commands.end());
        held.unknown = held.unknown.empty() ? work.unknown : held.unknown;
    }
}

void Ledger::launch(const Work& work) {
    if (!work.commands.empty()) {
        file_.write_launches(work.commands, last_call_ + 1, names_);
        last_call_ += work.commands.size();
    }
    if (!work.unknown.empty() && reported_.insert(work.unknown).second) {
        file_.write_error("the count is incomplete: the program " + work.unknown);
    }
}

} // namespace fuselab::bench::level_zero
