// Follows kernels and command lists, and turns calls into launches. An immediate list launches a kernel when
// it is appended; a regular list launches all that it holds each time it is executed, until it is reset.
#pragma once

#include "bench/trace/level_zero/trace_file.hpp"

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace fuselab::bench::level_zero {

/// A kernel or a command list as its driver knows it. A new object replaces a destroyed one of the same
/// handle.
using Handle = const void*;

/// For any number of threads.
class Ledger {
public:
    Ledger(std::string folder, bool keeps_arguments);

    [[nodiscard]] bool keeps_arguments() const { return keeps_arguments_; }

    void create_kernel(Handle kernel, const std::string& name);
    void set_argument(Handle kernel, std::uint32_t index, std::span<const std::byte> value);
    void create_list(Handle list, bool immediate);
    void clone_list(Handle original, Handle clone);
    void reset_list(Handle list);

    /// These two give the number of the last launch, which on an immediate list is their own.
    CallId append_kernel(Handle list, Handle kernel);
    CallId append_copy(Handle list, const void* source, const void* destination);
    void append_list(Handle list, Handle appended);

    /// Appends work whose launches cannot be known. If it ever runs, the trace is incomplete.
    void append_unknown(Handle list, const std::string& what);

    void execute(Handle list);
    void add_time(CallId call, std::int64_t nanoseconds);

    /// Marks the trace as incomplete because the program did `what`: "replayed a graph".
    void give_up(const std::string& what);

    void finish();

private:
    struct Work {
        std::vector<Command> commands;
        std::string unknown;
    };

    struct Kernel {
        std::size_t name = 0;                           // an index into names_
        std::map<std::uint32_t, std::string> arguments; // as Command::words
    };

    struct List {
        bool immediate = false;
        Work held;
    };

    Work held_by(Handle list) const;
    void append(Handle list, const Work& work);
    void launch(const Work& work);

    std::mutex mutex_;
    TraceFile file_;
    bool keeps_arguments_;
    CallId last_call_ = 0;
    std::vector<std::string> names_;
    std::unordered_map<std::string, std::size_t> name_indices_;
    std::unordered_map<Handle, Kernel> kernels_;
    std::unordered_map<Handle, List> lists_;
    std::set<std::string> reported_;
};

} // namespace fuselab::bench::level_zero
