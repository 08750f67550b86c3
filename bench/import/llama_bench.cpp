#include "bench/import/readers.hpp"
#include "bench/import/speed_row.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fuselab::bench::imported {
namespace {

struct BuildLine {
    int line = 0;
    std::string commit;
    std::string number;
};

/// "build: 09764678 (3715)". The words are kept short, since each row has a copy.
std::vector<BuildLine> build_lines(std::span<const std::string_view> lines) {
    std::vector<BuildLine> found;
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const std::size_t start = lines[index].find("build: ");
        if (start == std::string_view::npos) {
            continue;
        }
        const std::vector<std::string_view> words = split(trimmed(lines[index].substr(start + 7)), " ");
        if (words.size() == 2 && words[1].starts_with('(') && words[1].ends_with(')')) {
            const bool known = words[0] != "unknown";
            found.push_back({static_cast<int>(index) + 1, excerpt(known ? words[0] : ""),
                             excerpt(known ? words[1].substr(1, words[1].size() - 2) : "")});
        }
    }
    return found;
}

/// The build of each table: llama-bench prints it below. A file that has a build line above its first table
/// and none below its last may have been labelled by hand, so there no table gets one.
std::vector<BuildLine> builds_of(std::span<const Table* const> tables,
                                 std::span<const std::string_view> lines,
                                 std::vector<std::string>& warnings) {
    const std::vector<BuildLine> found = build_lines(lines);
    std::vector<BuildLine> builds(tables.size());
    if (!found.empty() && found.front().line < tables.front()->line &&
        found.back().line < tables.back()->line) {
        warnings.push_back(at_line(found.front().line,
                                   "the build lines stand above the tables, though llama-bench "
                                   "prints them below, so each table's build is unknown"));
        return builds;
    }
    for (std::size_t index = 0; index < tables.size(); ++index) {
        const auto below = std::ranges::upper_bound(found, tables[index]->line, {}, &BuildLine::line);
        if (below != found.end() && (index + 1 == tables.size() || below->line < tables[index + 1]->line)) {
            builds[index] = *below;
        }
    }
    return builds;
}

/// Follows the start-up lines of the GPU back ends through a log.
class GpuBanners {
public:
    explicit GpuBanners(std::span<const std::string_view> lines) : lines_(lines) {}

    /// Whether every GPU back end in the row's label had failed to start by the row's line.
    bool all_failed(const SpeedRow& row) {
        for (; next_ + 1 < static_cast<std::size_t>(row.line); ++next_) {
            take(lower_case(lines_[next_]));
        }
        const std::string label = lower_case(row.backend);
        const auto is_labelled = [&](std::string_view name) { return contains(label, name); };
        const auto works = [&](std::string_view name) {
            return is_labelled(name) && !failed_.contains(name);
        };
        return std::ranges::any_of(backends, is_labelled) && !std::ranges::any_of(backends, works);
    }

private:
    static constexpr std::array<std::string_view, 6> backends = {"cuda",   "rocm", "musa",
                                                                 "vulkan", "sycl", "opencl"};

    void take(std::string_view line) {
        const bool fails = contains(line, "failed to initialize") || contains(line, "no devices found") ||
                           contains(line, "found 0 ");
        if (!contains(line, "ggml") ||
            (!fails && !(contains(line, "found ") && contains(line, " devices")))) {
            return;
        }
        // Builds for ROCm and MUSA log as ggml_cuda_init, and older ones are labelled CUDA.
        for (const std::string_view name : backends) {
            if (contains(line, name) && fails) {
                failed_.insert(name);
            } else if (contains(line, name)) {
                failed_.erase(name);
            }
        }
    }

    std::span<const std::string_view> lines_;
    std::size_t next_ = 0;
    std::set<std::string_view> failed_;
};

/// llama-bench has always listed the CUDA devices that it found. For other back ends old versions list none.
bool lists_no_gpu(const Record& record, const SpeedRow& row) {
    const bool is_cuda = row.backend.starts_with("CUDA") || row.backend.starts_with("ROCm");
    return is_cuda && record.find({"gpuinfo"}) != nullptr && row.gpu.empty();
}

/// Numbers the starts of llama-bench. One shows as a new table or another build. JSONL and SQL have no
/// header, so there it is also a test that comes again.
class Parts {
public:
    void start_table(Syntax syntax) {
        tests_.clear();
        has_header_ = syntax != Syntax::jsonl && syntax != Syntax::sql;
    }

    int of(const SpeedRow& row) {
        const std::string test = fmt::format("{}|{}|{}|{}|{}|{}", row.model.type, row.model.file,
                                             row.model.size, row.unnamed, test_name(row.work), row.settings);
        if (tests_.empty() || row.commit != commit_ || (!has_header_ && tests_.contains(test))) {
            ++count_;
            tests_.clear();
        }
        commit_ = row.commit;
        if (tests_.insert(test).second) {
            const auto [first, is_new] = first_commits_.try_emplace(test, commit_);
            mixes_builds_ = mixes_builds_ || (!is_new && (commit_.empty() || commit_ != first->second));
        }
        return count_;
    }

    [[nodiscard]] int count() const { return count_; }
    [[nodiscard]] bool may_mix_builds() const { return mixes_builds_; }

private:
    std::set<std::string> tests_;
    std::map<std::string, std::string> first_commits_; // of each test
    std::string commit_;
    int count_ = 0;
    bool has_header_ = true;
    bool mixes_builds_ = false;
};

void warn_of_cpu_runs(Results& results) {
    const auto first = std::ranges::find_if(results.speeds, &SpeedRow::ran_on_cpu);
    if (first != results.speeds.end()) {
        results.warnings.push_back(at_line(
            first->line,
            fmt::format("the label says {}, but it failed to start or found no GPU: {} of the rows ran "
                        "on the CPU",
                        first->backend, std::ranges::count_if(results.speeds, &SpeedRow::ran_on_cpu))));
    }
}

} // namespace

void read_llama_bench(std::span<const Table> tables, std::span<const std::string_view> lines,
                      Results& results) {
    std::vector<const Table*> own;
    for (const Table& table : tables) {
        if (table.subject == Subject::llama_bench) {
            own.push_back(&table);
        }
    }
    if (own.empty()) {
        return;
    }
    const std::vector<BuildLine> builds = builds_of(own, lines, results.warnings);
    GpuBanners banners(lines);
    Parts parts;
    for (std::size_t index = 0; index < own.size(); ++index) {
        if (own[index]->records.empty()) {
            results.warnings.push_back(at_line(
                own[index]->line, "the table has no rows: llama-bench stopped before its first result"));
        }
        parts.start_table(own[index]->syntax);
        for_each_record(*own[index], [&](const Record& record) {
            std::optional<SpeedRow> row = read_speed_row(record, results.warnings);
            if (!row) {
                return;
            }
            if (row->commit.empty()) {
                row->commit = builds[index].commit;
                row->build_number = builds[index].number;
            }
            row->ran_on_cpu = banners.all_failed(*row) || lists_no_gpu(record, *row);
            row->part = parts.of(*row);
            results.speeds.push_back(std::move(*row));
        });
    }
    warn_of_cpu_runs(results);
    if (parts.may_mix_builds()) {
        results.warnings.push_back(fmt::format("the file has {} parts, and some tests come again: they may "
                                               "be of other builds, so they are never pooled unless you ask",
                                               parts.count()));
    }
}

} // namespace fuselab::bench::imported
