// What `import` prints: the results of other tools, file by file.
#pragma once

#include "bench/import/results.hpp"
#include "bench/report/document.hpp"

#include <nlohmann/json_fwd.hpp>

#include <span>

namespace fuselab::bench {

struct ImportedFile {
    std::string name;
    imported::Results results;
};

Document document_of(std::span<const ImportedFile> files);

nlohmann::ordered_json json_of(std::span<const ImportedFile> files);

/// Each with its file's name before it.
std::vector<std::string> warnings_of(std::span<const ImportedFile> files);

/// "35.012 ms", to five figures.
std::string duration_text(double seconds);

/// For each set of conditions, those that are not the same in all of them: "flash_attn=1 n_ubatch=256".
std::vector<std::string> distinguishing(std::span<const std::map<std::string, std::string>> conditions);

} // namespace fuselab::bench
