// The files of a report: an index, and for each GPU a folder with a page and its plots.
#pragma once

#include "bench/report/document.hpp"
#include "bench/store/results.hpp"
#include "bench/store/store.hpp"

#include <filesystem>
#include <map>
#include <span>

namespace fuselab::bench {

struct Selection {
    std::vector<std::int64_t> runs; // none: the latest run of each comparison
    ResultFilter filter;
    std::size_t most_runs = 12; // on one page, when they are not named
};

struct GpuPage {
    std::string gpu;
    std::string file;
    std::vector<std::int64_t> runs;
};

struct Site {
    Document index;
    std::vector<GpuPage> pages;
    std::map<std::string, std::string> files; // by path from the report's folder
};

/// Each database gets pages of its own, with its own numbers of runs. Throws bad input when nothing is
/// selected.
Site build_site(std::span<Store> stores, const Selection& selection);

/// Also removes the plots that an earlier report left beside these pages. Refuses, before it writes anything,
/// to replace a page that is not a report's.
void write_site(const Site& site, const std::filesystem::path& folder);

} // namespace fuselab::bench
