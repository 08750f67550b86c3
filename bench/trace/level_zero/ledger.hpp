// Follows kernels and command lists, and turns calls into launches. An immediate list launches a kernel when
// it is appended; a regular list launches all that it holds each time it is executed, until it is reset.
#pragma once

#include "bench/trace/level_zero/trace_file.hpp"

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
    explicit Ledger(std::string folder);

    void create_kernel(Handle kernel, const std::string& name);
    void create_list(Handle list, bool immediate);
    void clone_list(Handle original, Handle clone);
    void reset_list(Handle list);

    void append_kernel(Handle list, Handle kernel);
    void append_list(Handle list, Handle appended);

    /// Appends work whose launches cannot be known. If it ever runs, the trace is incomplete.
    void append_unknown(Handle list, const std::string& what);

    void execute(Handle list);

    /// Marks the trace as incomplete because the program did `what`: "replayed a graph".
    void give_up(const std::string& what);

    void finish();

private:
    struct Work {
        std::vector<std::size_t> kernels; // indices into names_
        std::string unknown;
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
    std::vector<std::string> names_;
    std::unordered_map<std::string, std::size_t> name_indices_;
    std::unordered_map<Handle, std::size_t> kernels_;
    std::unordered_map<Handle, List> lists_;
    std::set<std::string> reported_;
};

} // namespace fuselab::bench::level_zero
