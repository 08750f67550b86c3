#include "bench/arms/build/snapshot.hpp"

#include "bench/system/interrupt.hpp"
#include "engine/base/strings.hpp"

#include <nlohmann/json.hpp>

namespace fuselab::bench::builder {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OutsideInputs, files, folders)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, family, program, compilers, project, build_type, compiled,
                                   objects, unused_variables, optimisation, is_aligned, tools, outside)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Sizes = std::map<std::string, std::uintmax_t>;

constexpr std::uintmax_t largest_text_bytes = 4U << 20U;

/// What only the build tool needs. Without it, nobody can rebuild the copy by mistake.
bool is_intermediate(const fs::path& file) {
    static const std::set<fs::path> names = {"CMakeFiles", ".cmake",     ".git",
                                             "Makefile",   ".ninja_log", ".ninja_deps"};
    static const std::set<fs::path> extensions = {".o", ".a", ".ninja"};
    return names.contains(file.filename()) || extensions.contains(file.extension());
}

/// Git replaces a file and never writes into it, so a hard link keeps this arm's contents.
void link_source(const fs::path& from, const fs::path& to) {
    std::error_code no_links;
    fs::copy(from, to,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks |
                 fs::copy_options::create_hard_links,
             no_links);
    if (no_links) {
        fs::remove_all(to);
        fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
}

/// Links and text files, such as CMakeCache.txt and generated scripts, get the arm's path for the stage's.
/// Binaries stay byte for byte, so that a library that the patch leaves alone has one hash in both arms.
void copy_product(const fs::directory_entry& file, const fs::path& copy, const std::string& stage,
                  const std::string& arm) {
    if (file.is_symlink()) {
        fs::create_symlink(replaced(fs::read_symlink(file).string(), stage, arm), copy);
        return;
    }
    const std::string text = file.file_size() <= largest_text_bytes ? read_file(file) : std::string(1, '\0');
    if (text.find('\0') == std::string::npos) {
        write_file(copy, replaced(text, stage, arm));
        fs::permissions(copy, file.status().permissions());
    } else {
        fs::copy_file(file, copy);
    }
}

Sizes copy_build(const Stage& stage, const std::set<std::string>& artifacts, const fs::path& draft,
                 const fs::path& folder) {
    const std::set<std::string> all_artifacts = stage.artifacts();
    Sizes sizes;
    for (fs::recursive_directory_iterator file(stage.build()); file != fs::end(file); ++file) {
        throw_if_interrupted();
        const std::string name = file->path().lexically_relative(stage.build());
        const fs::path copy = draft / "build" / name;
        if (is_intermediate(file->path()) ||
            (is_artifact(name, all_artifacts) && !is_artifact(name, artifacts))) {
            file.disable_recursion_pending();
        } else if (file->is_symlink() || file->is_regular_file()) {
            make_folders(copy.parent_path());
            copy_product(*file, copy, stage.root(), folder);
            if (is_artifact(name, artifacts) && !file->is_symlink()) {
                sizes[name] = fs::file_size(copy);
            }
        }
    }
    return sizes;
}

} // namespace

void save_snapshot(const Stage& stage, const std::set<std::string>& artifacts, const Manifest& manifest,
                   const fs::path& log, const fs::path& folder) {
    const fs::path draft = stage.root() / "draft";
    fs::remove_all(draft);
    make_folders(draft);
    link_source(stage.source(), draft / "source");
    Json record = manifest;
    record["sizes"] = copy_build(stage, artifacts, draft, folder);
    fs::copy_file(log, draft / "build.log");
    write_file(draft / "manifest.json", record.dump(1, ' ', false, Json::error_handler_t::replace));

    make_folders(folder.parent_path());
    // The stage of another clone may have finished the same arm meanwhile.
    const std::optional<Manifest> present = load_snapshot(folder);
    if (!present || present->tools != manifest.tools || present->outside != manifest.outside) {
        const fs::path outdated = stage.root() / "outdated";
        fs::remove_all(outdated);
        std::error_code absent;
        fs::rename(folder, outdated, absent);
        fs::rename(draft, folder);
        fs::remove_all(outdated);
    }
}

std::optional<OutsideInputs> load_inputs(const Stage& stage) {
    const fs::path file = stage.record("outside");
    return fs::exists(file) ? std::optional(Json::parse(read_file(file)).get<OutsideInputs>()) : std::nullopt;
}

void save_inputs(const Stage& stage, const OutsideInputs& inputs) {
    write_file(stage.record("outside"), Json(inputs).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::optional<Manifest> load_snapshot(const fs::path& folder) {
    if (!fs::exists(folder / "manifest.json") || !fs::exists(folder / "build/CMakeCache.txt")) {
        return std::nullopt;
    }
    try {
        const Json record = Json::parse(read_file(folder / "manifest.json"));
        for (const auto& [name, bytes] : record.at("sizes").get<Sizes>()) {
            std::error_code absent;
            if (fs::file_size(folder / "build" / name, absent) != bytes) {
                return std::nullopt;
            }
        }
        return record.get<Manifest>();
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

} // namespace fuselab::bench::builder
