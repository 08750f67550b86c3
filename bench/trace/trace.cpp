#include "bench/trace/trace.hpp"

#include "bench/core/kernel_name.hpp"
#include "engine/base/numbers.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <istream>
#include <limits>
#include <thread>
#include <unordered_map>
#include <utility>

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

std::int64_t quiet_moment_ns() {
    constexpr std::chrono::milliseconds margin{2};
    std::this_thread::sleep_for(margin);
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    std::this_thread::sleep_for(margin);
    return now.count();
}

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
            Record& record = launches_.emplace_back(Record{{kernels_[id], time_ns}, call});
            return line.empty() || take_numbers(line, record.end_ns, record.device);
        }
        if (kind == "given" && take_numbers(line, call, time_ns)) {
            return add_arguments(call, time_ns, line);
        }
        if (kind == "took" && take_numbers(line, call, time_ns)) {
            durations_[call] += time_ns;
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
        share_out_time();
        std::unordered_map<std::int64_t, std::deque<Launch>> by_call;
        for (Record& record : launches_) {
            if (const auto found = call_times_.find(record.call); found != call_times_.end()) {
                record.launch.time_ns = found->second;
            }
            if (const auto found = durations_.find(record.call);
                record.end_ns == 0 && found != durations_.end()) {
                record.launch.nanoseconds = found->second;
            }
            trace_.launches_.push_back(record.launch);
            if (!requests_.empty()) {
                by_call[record.call].push_back(record.launch);
            }
        }
        for (auto& [call, time_ns, launch] : requests_) {
            if (std::deque<Launch>& ran = by_call[call]; launch.kernel == "kernel" && !ran.empty()) {
                launch.kernel = trace_.kernels_[ran.front().kernel];
                launch.nanoseconds = ran.front().nanoseconds;
                ran.pop_front();
            } else if (durations_.contains(call)) {
                launch.nanoseconds = std::exchange(durations_[call], 0);
            }
            trace_.with_arguments_.emplace(time_ns, std::move(launch));
        }
        for (const auto& [id, range] : ranges_) {
            trace_.ranges_.insert(range);
        }
    }

private:
    struct Record {
        Launch launch;
        std::int64_t call = 0;
        std::int64_t end_ns = 0; // 0 when unknown
        std::int64_t device = 0;
    };

    struct Request {
        std::int64_t call = 0;
        std::int64_t time_ns = 0;
        analysis::Launch launch; // named by its kind, until its kernel is known
    };

    bool add_arguments(std::int64_t call, std::int64_t time_ns, std::string_view line) {
        analysis::Launch launch{std::string(take_word(line))};
        while (!line.empty()) {
            const auto word = as_number<analysis::Address>(take_word(line));
            if (!word) {
                return false;
            }
            launch.words.push_back(*word);
        }
        requests_.push_back({call, time_ns, std::move(launch)});
        return true;
    }

    /// With dependent launch a kernel starts early and waits, so its own span says little of its cost.
    void share_out_time() {
        std::ranges::sort(launches_, {}, [](const Record& record) { return record.launch.time_ns; });
        std::map<std::int64_t, std::int64_t> busy_until;
        for (Record& record : launches_) {
            if (record.end_ns != 0) {
                std::int64_t& until = busy_until[record.device];
                const std::int64_t start = std::max(until, record.launch.time_ns);
                until = std::max(start, record.end_ns);
                record.launch.nanoseconds = until - start;
            }
        }
    }

    Trace& trace_;
    std::unordered_map<std::int64_t, std::size_t> kernels_;
    std::unordered_map<std::int64_t, std::int64_t> call_times_;
    std::unordered_map<std::int64_t, std::int64_t> durations_;
    std::vector<Record> launches_;
    std::vector<Request> requests_;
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

std::vector<Trace::Launch> Trace::launches_in(std::span<const TimeSpan> spans) const {
    std::vector<TimeSpan> pending(spans.begin(), spans.end());
    std::ranges::sort(pending, std::greater{}, &TimeSpan::start_ns);
    std::vector<Launch> launches = launches_;
    std::ranges::sort(launches, {}, &Launch::time_ns);

    std::vector<Launch> inside;
    for (const Launch& launch : launches) {
        while (!pending.empty() && pending.back().end_ns < launch.time_ns) {
            pending.pop_back();
        }
        if (!pending.empty() && pending.back().contains(launch.time_ns)) {
            inside.push_back(launch);
        }
    }
    return inside;
}

LaunchCounts Trace::counts(std::span<const TimeSpan> spans) const {
    LaunchCounts counts;
    for (const Launch& launch : launches_in(spans)) {
        counts[kernels_[launch.kernel]] += launch.count;
    }
    return counts;
}

KernelTimes Trace::times(std::span<const TimeSpan> spans) const {
    KernelTimes times;
    for (const Launch& launch : launches_in(spans)) {
        if (!launch.nanoseconds) {
            return {};
        }
        times[kernels_[launch.kernel]] += *launch.nanoseconds;
    }
    return times;
}

std::vector<analysis::Launch> Trace::launches_with_arguments(TimeSpan span) const {
    std::vector<analysis::Launch> launches;
    for (auto entry = with_arguments_.lower_bound(span.start_ns);
         entry != with_arguments_.end() && entry->first <= span.end_ns; ++entry) {
        launches.push_back(entry->second);
    }
    return launches;
}

} // namespace fuselab::bench
