#include "bench/report/imported.hpp"

#include "bench/core/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using namespace imported;

constexpr std::size_t widest_name = 80;

std::string figure(std::optional<double> value, int decimals) {
    return value ? fmt::format("{:.{}f}", *value, decimals) : "";
}

Table speed_table(const std::vector<SpeedRow>& rows) {
    std::vector<std::map<std::string, std::string>> settings;
    bool has_parts = false;
    for (const SpeedRow& row : rows) {
        settings.push_back(row.settings);
        if (!row.gpu.empty()) {
            settings.back()["gpu"] = row.gpu;
        }
        has_parts = has_parts || row.part > 1;
    }
    const std::vector<std::string> differences = distinguishing(settings);
    Table table{{{"part", Align::right},
                 {"build"},
                 {"model"},
                 {"back end"},
                 {"settings"},
                 {"test"},
                 {"tokens/s", Align::right},
                 {"±", Align::right}}};
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const SpeedRow& row = rows[index];
        const Text backend =
            row.ran_on_cpu ? Text("CPU, labelled " + row.backend, Tone::caution) : row.backend;
        table.rows.push_back({has_parts ? std::to_string(row.part) : "", row.commit, row.model.type, backend,
                              differences[index], test_name(row.work), figure(row.tokens_per_second, 2),
                              figure(row.deviation, 2)});
    }
    return table;
}

Table benchmark_table(const std::vector<BenchmarkRow>& rows) {
    Table table{{{"part", Align::right},
                 {"device"},
                 {"benchmark"},
                 {"real time", Align::right},
                 {"GB/s", Align::right}}};
    for (const BenchmarkRow& row : rows) {
        table.rows.push_back(
            {rows.back().part > 1 ? std::to_string(row.part) : "",
             row.device,
             {row.name, Tone::code},
             row.seconds ? duration_text(*row.seconds) : figure(100 * row.real_time, 2) + "%",
             row.bytes_per_second ? figure(*row.bytes_per_second / 1e9, 2) : ""});
    }
    return table;
}

Table kernel_table(const std::vector<KernelRow>& rows) {
    Table table{{{"launches", Align::right}, {"time", Align::right}, {"kernel"}, {"note"}}};
    for (const KernelRow& row : rows) {
        table.rows.push_back({std::to_string(row.count),
                              row.seconds ? duration_text(*row.seconds) : "",
                              {shortened(row.short_name(), widest_name), Tone::code},
                              row.is_copy ? "not a kernel" : ""});
    }
    return table;
}

void add_operators(Document& document, const OperatorLog& log) {
    std::map<CaseStatus, int> counts;
    Table faults{{{"status"}, {"case"}, {"detail"}}};
    for (const OperatorCase& entry : log.cases) {
        ++counts[entry.status];
        if (entry.status == CaseStatus::failed || entry.status == CaseStatus::crashed) {
            faults.rows.push_back(
                {{std::string(name_of(entry.status)), Tone::bad}, {entry.name(), Tone::code}, entry.detail});
        }
    }
    std::string summary = fmt::format("operator tests: {}", name_of(log.outcome()));
    for (const auto& [status, count] : counts) {
        summary += fmt::format("; {} {}", count, name_of(status));
    }
    const Tone tone = log.outcome() == OperatorOutcome::passed   ? Tone::good
                      : log.outcome() == OperatorOutcome::failed ? Tone::bad
                                                                 : Tone::caution;
    document.emplace_back(Paragraph{{{summary, tone}}});
    if (!faults.rows.empty()) {
        document.emplace_back(faults);
    }
}

Table perplexity_table(const std::vector<PerplexityRun>& runs) {
    Table table{{{"status"},
                 {"perplexity", Align::right},
                 {"±", Align::right},
                 {"of the base", Align::right},
                 {"mean KLD", Align::right},
                 {"largest KLD", Align::right},
                 {"same top token %", Align::right}}};
    for (const PerplexityRun& run : runs) {
        table.rows.push_back({{std::string(run.status()), run.failed() ? Tone::bad : Tone::plain},
                              figure(run.perplexity, 4),
                              figure(run.uncertainty, 4),
                              figure(run.base_perplexity, 4),
                              figure(run.mean_kld, 6),
                              figure(run.maximum_kld, 6),
                              figure(run.same_top_percent, 3)});
    }
    return table;
}

} // namespace

Document document_of(std::span<const ImportedFile> files) {
    Document document;
    for (const auto& [name, results] : files) {
        document.emplace_back(Heading{{name, Tone::strong},
                                      fmt::format("{}{}", fmt::join(results.kinds, ", "),
                                                  results.kernels_incomplete ? "; incomplete" : "")});
        const std::size_t headed = document.size();
        if (!results.speeds.empty()) {
            document.emplace_back(speed_table(results.speeds));
        }
        if (!results.benchmarks.empty()) {
            document.emplace_back(benchmark_table(results.benchmarks));
        }
        if (!results.kernels.empty()) {
            document.emplace_back(kernel_table(results.kernels));
        }
        const bool only_timed = !results.benchmarks.empty() && results.operators &&
                                results.operators->outcome() == OperatorOutcome::not_run;
        if (results.operators && !only_timed) {
            add_operators(document, *results.operators);
        }
        if (!results.perplexities.empty()) {
            document.emplace_back(perplexity_table(results.perplexities));
        }
        if (document.size() == headed) {
            document.emplace_back(Paragraph{{{"no rows", Tone::caution}}});
        }
    }
    return document;
}

std::vector<std::string> warnings_of(std::span<const ImportedFile> files) {
    std::vector<std::string> warnings;
    for (const ImportedFile& file : files) {
        for (const std::string& warning : file.results.warnings) {
            warnings.push_back(file.name + ": " + warning);
        }
    }
    return warnings;
}

std::string duration_text(double seconds) {
    for (const auto& [unit, scale] : {std::pair{"s", 1.0}, {"ms", 1e-3}, {"us", 1e-6}}) {
        if (seconds >= scale) {
            return fmt::format("{:.5g} {}", seconds / scale, unit);
        }
    }
    return fmt::format("{:.5g} ns", seconds * 1e9);
}

std::vector<std::string> distinguishing(std::span<const std::map<std::string, std::string>> conditions) {
    std::map<std::pair<std::string, std::string>, std::size_t> uses;
    for (const auto& set : conditions) {
        for (const auto& condition : set) {
            ++uses[condition];
        }
    }
    std::vector<std::string> texts;
    for (const auto& set : conditions) {
        std::vector<std::string> own;
        for (const auto& condition : set) {
            if (uses[condition] < conditions.size()) {
                own.push_back(condition.first + "=" + condition.second);
            }
        }
        texts.push_back(fmt::to_string(fmt::join(own, " ")));
    }
    return texts;
}

} // namespace fuselab::bench
