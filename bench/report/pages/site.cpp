#include "bench/report/pages/site.hpp"

#include "bench/config/values.hpp"
#include "bench/report/pages/index.hpp"
#include "bench/report/pages/lead_table.hpp"
#include "bench/report/pages/run_details.hpp"
#include "bench/report/pages/run_plots.hpp"
#include "bench/report/pages/standing.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <functional>

namespace fuselab::bench {
namespace {

/// "nvidia-h100-80gb-hbm3".
std::string folder_name(const std::string& gpu) {
    constexpr std::size_t longest = 60;
    std::string name;
    for (const char letter : lower_case(gpu).substr(0, longest)) {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
            name += letter;
        } else if (!name.empty() && name.back() != '-') {
            name += '-';
        }
    }
    return name.empty() ? "device" : name.substr(0, name.find_last_not_of('-') + 1);
}

namespace fs = std::filesystem;

constexpr std::string_view signature = "<!-- Written by fuselab report. -->\n";
constexpr std::string_view page_name = "README.md"; // which GitHub shows for its folder
constexpr std::size_t recent_runs = 300;            // of one GPU; older ones are shown only when named

Text linked(std::string words, std::string target) {
    Text text(std::move(words));
    text.link = std::move(target);
    return text;
}

void add_file(Site& site, const std::string& file, const Document& document) {
    site.files[file] = fmt::format("{}{}", signature, to_markdown(document));
}

/// Adds the pages of one database to a site.
class PageBuilder {
public:
    PageBuilder(Store& store, const Selection& selection, Site& site)
        : store_(store), selection_(selection), site_(site) {
        for (const std::int64_t id : selection.runs) {
            run(id); // one that is not there is an error, not an empty page
        }
        for (const Verdict verdict : {Verdict::wrong, Verdict::broken, Verdict::not_fired}) {
            const std::vector<std::int64_t> ids = ids_of(find_runs(store.database(), {.verdict = verdict}));
            std::ranges::move(list_results(store.database(), ids), std::back_inserter(faulty_));
        }
    }

    /// `found` are the GPU's runs, the newest first.
    void add_page(const std::string& gpu, std::vector<std::int64_t> found) {
        if (selection_.runs.empty()) {
            found.resize(std::min(found.size(), std::max(recent_runs, selection_.most_runs)));
        }
        std::vector<Result> results = list_results(store_.database(), found, selection_.filter);
        std::erase_if(results, [&](const Result& result) { return result.gpu != gpu; });
        const std::vector<Trend> trends = trends_of(results);
        const std::string folder = free_folder(gpu);
        GpuPage page{gpu, fmt::format("{}/{}", folder, page_name), runs_to_show(found, trends)};
        std::map<std::int64_t, std::map<std::size_t, Text>> standing;
        for (const std::int64_t id : std::vector(page.runs)) {
            for (const Both<std::size_t>& pair : pairs_of(run(id))) {
                if (const std::optional<Finding> fault = standing_fault({&run(id), pair})) {
                    standing[id][pair.patch] = {
                        fmt::format("{}, as run {} found", in_words(name_of(fault->verdict)), fault->run),
                        Tone::bad};
                    if (selection_.runs.empty() && std::ranges::count(found, fault->run) > 0 &&
                        std::ranges::count(page.runs, fault->run) == 0) {
                        page.runs.push_back(fault->run);
                    }
                }
            }
        }

        std::vector<Showing> showings;
        for (const std::int64_t id : page.runs) {
            const std::string anchor = fmt::format("#run-{}", id);
            Showing& showing = showings.emplace_back(
                Showing{{}, &run(id), {}, linked(run_name(run(id)), anchor), standing[id]});
            for (const Result& result : results) {
                if (result.run == id) {
                    showing.cells.push_back(result.cell);
                }
            }
            all_showings_.push_back({linked(gpu, page.file), showing.run, showing.cells,
                                     linked(showing.name.content, page.file + anchor),
                                     showing.standing_faults});
        }
        Document document{Heading{gpu, "", 1}};
        append(document, overview_of(showings));
        document.emplace_back(lead_legend(showings));
        for (const std::int64_t id : page.runs) {
            add_run(document, folder, run(id));
        }
        if (const std::optional<std::string> history = plot_history(trends)) {
            document.emplace_back(Heading{"History", "", 2});
            add_plot(document, folder, {"history.svg", "The paired change, run by run"}, history);
        }
        add_file(site_, page.file, document);
        site_.pages.push_back(page);
    }

    /// For the index. They point into this builder's runs.
    [[nodiscard]] const std::vector<Showing>& showings() const { return all_showings_; }

private:
    struct Finding {
        std::int64_t run = 0;
        Verdict verdict = Verdict::wrong;
    };

    /// The worst that another run found of this patch, if no run has made it good and this one shows less.
    std::optional<Finding> standing_fault(const PatchInRun& patch) {
        const Arm& arm = patch.arm(Side::patch);
        const auto may_be_its = [&](const Result& result) {
            return result.run != patch.run->id &&
                   (arm.fact("commit").empty() ? result.arms.patch == arm.text
                                               : result.commits.patch == arm.fact("commit"));
        };
        if (std::ranges::none_of(faulty_, may_be_its)) {
            return std::nullopt;
        }
        std::vector<const Run*> runs;
        std::ranges::transform(runs_that_may_hold(store_, arm), std::back_inserter(runs),
                               [&](std::int64_t id) { return &run(id); });
        const std::vector<PatchInRun> all = appearances(patch, runs);
        Finding worst{patch.run->id, verdict_of(standing_findings({&patch, 1}))};
        for (const PatchInRun& other : all) {
            if (const Verdict verdict = verdict_of(standing_findings({&other, 1}));
                verdict < worst.verdict && !is_made_good(other, all)) {
                worst = {other.run->id, verdict};
            }
        }
        return worst.run == patch.run->id ? std::nullopt : std::optional(worst);
    }

    const Run& run(std::int64_t id) {
        const auto found = runs_.find(id);
        return found != runs_.end() ? found->second : runs_.emplace(id, store_.load(id)).first->second;
    }

    [[nodiscard]] std::vector<std::int64_t> runs_to_show(const std::vector<std::int64_t>& found,
                                                         std::span<const Trend> trends) const {
        std::vector<std::int64_t> ids = selection_.runs;
        std::erase_if(ids, [&](std::int64_t id) { return std::ranges::count(found, id) == 0; });
        if (selection_.runs.empty()) {
            ids = current_runs(trends);
            ids.resize(std::min(ids.size(), selection_.most_runs));
        }
        return ids;
    }

    [[nodiscard]] std::string free_folder(const std::string& gpu) const {
        std::string folder = folder_name(gpu);
        for (int count = 2; site_.files.contains(fmt::format("{}/{}", folder, page_name)); ++count) {
            folder = fmt::format("{}-{}", folder_name(gpu), count);
        }
        return folder;
    }

    void add_run(Document& document, const std::string& folder, const Run& shown) {
        const Heading verdict = headline(shown);
        document.emplace_back(Heading{fmt::format("Run {}", shown.id), "", 2});
        document.emplace_back(
            Paragraph{{{run_name(shown), Tone::strong},
                       fmt::format("{}. {}. Started {} UTC; took {}.", verdict.title.content, verdict.detail,
                                   minute_of(shown.started), elapsed_text(shown.seconds))}});
        add_plot(document, folder,
                 {fmt::format("run-{}-intervals.svg", shown.id), "Each change with its interval"},
                 plot_intervals(shown));
        add_plot(
            document, folder,
            {fmt::format("run-{}-prompts.svg", shown.id), "The speed ratio against the size of the prompt"},
            plot_prompts(shown));
        add_plot(document, folder,
                 {fmt::format("run-{}-launches.svg", shown.id), "Launches before and after"},
                 plot_launches(shown));
        append(document, evidence_of(shown));
        document.emplace_back(rounds_of(shown));
        append(document, provenance_of(shown));
    }

    void add_plot(Document& document, const std::string& folder, const Figure& figure,
                  const std::optional<std::string>& svg) {
        if (svg) {
            site_.files[folder + "/" + figure.file] = *svg;
            document.emplace_back(figure);
        }
    }

    Store& store_;
    const Selection& selection_;
    Site& site_;
    std::map<std::int64_t, Run> runs_;
    std::vector<Result> faulty_; // the cells of every run that found a fault
    std::vector<Showing> all_showings_;
};

bool is_plot(const std::string& name) {
    return name == "history.svg" ||
           (name.starts_with("run-") && (name.ends_with("-intervals.svg") ||
                                         name.ends_with("-launches.svg") || name.ends_with("-prompts.svg")));
}

} // namespace

Site build_site(std::span<Store> stores, const Selection& selection) {
    Site site;
    std::deque<PageBuilder> builders;
    std::vector<Showing> showings;
    for (Store& store : stores) {
        PageBuilder& builder = builders.emplace_back(store, selection, site);
        std::map<std::string, std::vector<std::int64_t>> by_gpu;
        for (const auto& [run, gpu] : find_runs(store.database(), selection.filter)) {
            if (selection.runs.empty() || std::ranges::count(selection.runs, run) > 0) {
                by_gpu[gpu].push_back(run);
            }
        }
        for (auto& [gpu, runs] : by_gpu) {
            builder.add_page(gpu, std::move(runs));
        }
        std::ranges::copy(builder.showings(), std::back_inserter(showings));
    }
    if (site.pages.empty()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("no run in {} matches", stores.front().database().file().string()),
                    "fuselab history lists them");
    }
    if (selection.runs.empty()) {
        std::ranges::stable_sort(showings, std::greater(),
                                 [](const Showing& showing) { return showing.run->started; });
    }
    site.index = index_of(showings);
    add_file(site, std::string(page_name), site.index);
    return site;
}

void write_site(const Site& site, const fs::path& folder) {
    for (const auto& [name, content] : site.files) {
        std::error_code ignored;
        if (name.ends_with(page_name) && fs::exists(folder / name, ignored) &&
            !read_file(folder / name).starts_with(signature.substr(0, signature.size() - 1))) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{} was not written by fuselab report", (folder / name).string()),
                        "move it, or choose another folder with -o");
        }
    }
    for (const auto& [name, content] : site.files) {
        write_file(folder / name, content);
    }
    for (const GpuPage& page : site.pages) {
        const fs::path own = fs::path(page.file).parent_path();
        for (const fs::directory_entry& entry : fs::directory_iterator(folder / own)) {
            if (is_plot(entry.path().filename()) && !site.files.contains(own / entry.path().filename())) {
                fs::remove(entry);
            }
        }
    }
}

} // namespace fuselab::bench
