#include "bench/trace/trace.hpp"

#include "bench/core/kernel_name.hpp"
#include "engine/base/numbers.hpp"

#include <algorithm>
#include <istream>
#include <limits>
#include <unordered_map>

namespace fuselab::bench {
namespace {

std::string_view take_word(std::string_view& line) {
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    return word;
}

template <class... Numbers>
bool take_numbers(std::string_view& line, Numbers&... numbers) {
    const auto take = [&](std::int64_t& number) {
        const auto read = as_number<std::int64_t>(take_word(line));
        number = read.value_or(0);
        return read.has_value();
    };
    return (take(numbers) && ...);
}

} // namespace

/// Ids mean something within one process only, and its records come in no fixed order.
class Trace::Reader {
public:
    explicit Reader(Trace& trace) : trace_(trace) {}

    /// False when the line is no record.
    bool add(std::string_view line) {
        const std::string_view kind = take_word(line);
        std::int64_t id = 0;
        std::int64_t call = 0;
        std::int64_t time_ns = 0;
        if (kind == "launch" && take_numbers(line, id, call, time_ns) && kernels_.contains(id)) {
            launches_.emplace_back(Launch{kernels_[id], time_ns}, call);
        } else if (kind == "call" && take_numbers(line, call, time_ns)) {
            call_times_[call] = time_ns;
        } else if (kind == "kernel" && take_numbers(line, id)) {
            kernels_[id] = trace_.index_of(short_kernel_name(line));
        } else if (kind == "open" && take_numbers(line, id, time_ns)) {
            ranges_[id].first = line;
            ranges_[id].second.start_ns = time_ns;
        } else if (kind == "close" && take_numbers(line, id, time_ns)) {
            ranges_[id].second.end_ns = time_ns;
        } else {
            return false;
        }
        return true;
    }

    /// The device's clock is only fitted to the host's, so a launch is dated by its call where that is known.
    void finish() {
        for (auto [launch, call] : launches_) {
            if (const auto found = call_times_.find(call); found != call_times_.end()) {
                launch.time_ns = found->second;
            }
            trace_.launches_.push_back(launch);
        }
        for (const auto& [id, range] : ranges_) {
            trace_.ranges_.insert(range);
        }
    }

private:
    Trace& trace_;
    std::unordered_map<std::int64_t, std::size_t> kernels_;
    std::unordered_map<std::int64_t, std::int64_t> call_times_;
    std::vector<std::pair<Launch, std::int64_t>> launches_;
    std::map<std::int64_t, std::pair<std::string, TimeSpan>> ranges_;
};

void Trace::read(std::istream& file) {
    Reader reader(*this);
    bool ended = false;
    for (std::string line; std::getline(file, line);) {
        if (line == "end") {
            ended = true;
        } else if (const std::string_view prefix = "error "; line.starts_with(prefix)) {
            note(line.substr(prefix.size()));
        } else if (!reader.add(line) && !file.eof()) {
            note("the trace is damaged at '" + line.substr(0, 40) + "'");
        }
    }
    if (!ended) {
        note("the program did not end in order, so its trace is incomplete");
    }
    reader.finish();
}

void Trace::add(const std::string& kernel, std::int64_t time_ns, std::int64_t count) {
    launches_.push_back({index_of(kernel), time_ns, count});
}

void Trace::note(const std::string& problem) {
    if (problem_.empty()) {
        problem_ = problem;
    }
}

std::size_t Trace::index_of(const std::string& kernel) {
    const auto [entry, is_new] = kernel_indices_.try_emplace(kernel, kernels_.size());
    if (is_new) {
        kernels_.push_back(kernel);
    }
    return entry->second;
}

std::vector<TimeSpan> Trace::ranges_named(const std::string& name) const {
    std::vector<TimeSpan> spans;
    for (auto [range, end] = ranges_.equal_range(name); range != end; ++range) {
        spans.push_back(range->second);
    }
    return spans;
}

LaunchCounts Trace::counts() const {
    using Limits = std::numeric_limits<std::int64_t>;
    return counts(std::array{TimeSpan{Limits::min(), Limits::max()}});
}

LaunchCounts Trace::counts(std::span<const TimeSpan> spans) const {
    std::vector<TimeSpan> pending(spans.begin(), spans.end());
    std::ranges::sort(pending, std::greater{}, &TimeSpan::start_ns);
    std::vector<Launch> launches = launches_;
    std::ranges::sort(launches, {}, &Launch::time_ns);

    LaunchCounts counts;
    for (const Launch& launch : launches) {
        while (!pending.empty() && pending.back().end_ns < launch.time_ns) {
            pending.pop_back();
        }
        if (!pending.empty() && pending.back().contains(launch.time_ns)) {
            counts[kernels_[launch.kernel]] += launch.count;
        }
    }
    return counts;
}

} // namespace fuselab::bench
