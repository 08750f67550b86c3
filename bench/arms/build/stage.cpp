#include "bench/arms/build/stage.hpp"

#include "bench/arms/build/toolchain.hpp"
#include "bench/system/folder_tree.hpp"
#include "bench/system/interrupt.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// The time by the clock of the file system, which on a network may differ from this machine's.
fs::file_time_type stamp(const fs::path& file) {
    write_file(file, "");
    return fs::last_write_time(file);
}

} // namespace

Stage::Stage(const Repository& repository, const std::string& configuration_identity,
             const Progress& progress)
    : repository_(repository),
      entry_(repository.cache(), CacheKind::stages,
             repository.common_folder().string() + "\n" + configuration_identity),
      lock_(entry_.lock_file()) {
    if (!lock_.try_lock()) {
        progress(Note::lasting, "waiting for another fuselab that is building this repository");
        lock_.lock();
    }
    entry_.mark_used(repository.root().string());
    if (fs::exists(entry_.folder() / "parked")) {
        remove_root(); // a copy, or one that an arm made by writing to a path compiled into it
        fs::rename(entry_.folder() / "parked", root());
    }
    make_folders(source());
    make_folders(build());
    remove_doubtful_files();
}

Stage::~Stage() {
    std::error_code ignored; // the next holder takes the stage under either name, and removes a copy
    if (is_copy_) {
        remove_tree(root());
        return;
    }
    fs::rename(root(), entry_.folder() / "parked", ignored);
}

fs::path Stage::record(const char* name) const {
    return (is_copy_ ? root() : entry_.folder()) / name;
}

void Stage::remove_root() const {
    if (!remove_tree(root())) {
        throw Error(ErrorKind::system, "cannot remove " + root().string());
    }
}

void Stage::use_a_copy() {
    const fs::path parked = entry_.folder() / "parked";
    is_copy_ ? remove_root() : fs::rename(root(), parked);
    is_copy_ = true;
    // Build tools go by the times of files, which cp keeps and std::filesystem does not.
    if (const Captured copied = capture({{"cp", "-a", "--reflink=auto", parked, root()}});
        !copied.exit.succeeded()) {
        throw Error(ErrorKind::system, "cannot copy the build tree: " + last_lines(copied.errors, 1));
    }
    for (const char* name : {"index", "configured", "artifacts", "outside"}) {
        if (fs::exists(entry_.folder() / name)) {
            fs::copy_file(entry_.folder() / name, record(name));
        }
    }
}

void Stage::disarm() const {
    bench::disarm(source(), root());
    bench::disarm(build(), root());
}

Command Stage::command(const BuildOptions& options, std::span<const std::string> arguments) const {
    Command command = wrapped(options, arguments, {source(), build()});
    // A project that asks git for its commit must not find a repository that holds the cache.
    command.environment["GIT_CEILING_DIRECTORIES"] = root();
    command.environment["GIT_DIR"] = std::nullopt;
    command.environment["NINJA_STATUS"] = std::nullopt;
    return command;
}

void Stage::check_out(const std::string& tree) {
    let_the_clock_advance();
    const fs::path index = record("index");
    fs::remove(record("index.lock"));
    // Without the refresh, git would rewrite files whose contents are right but whose inode has changed.
    static_cast<void>(repository_.attempt({{"update-index", "-q", "--refresh"}, index, source()}));
    repository_.run({{"read-tree", "--reset", "-u", tree}, index, source()});
    repository_.run({{"clean", "-q", "-f", "-f", "-d", "-x"}, index, source()});
    stamp(entry_.folder() / "checked-out");
}

/// Build tools see a change only by a later time than that of what they built, and CMake's file(COPY) only by
/// a whole second since the last copy.
void Stage::let_the_clock_advance() const {
    const fs::path last_checkout = entry_.folder() / "checked-out";
    if (!fs::exists(last_checkout)) {
        return;
    }
    const fs::file_time_type now = stamp(entry_.folder() / "now");
    const fs::file_time_type until = std::clamp(fs::last_write_time(last_checkout) + 1s, now, now + 1s);
    while (stamp(entry_.folder() / "now") <= until) {
        throw_if_interrupted();
        std::this_thread::sleep_for(10ms);
    }
}

bool Stage::keep_cmake_cache(const std::string& tree, const std::string& arguments) {
    const fs::path file = record("configured");
    const std::string last = fs::exists(file) ? read_file(file) : "";
    fs::remove(file);
    const std::string last_tree = last.substr(0, last.find('\n'));
    if (last == last_tree + "\n" + arguments && fs::exists(build() / "CMakeCache.txt")) {
        const Captured changed =
            repository_.attempt({{"diff-tree", "-r", "-z", "--name-only", last_tree, tree}});
        if (changed.exit.succeeded() &&
            std::ranges::all_of(entries_of(changed.output, '\0'), is_source_or_text)) {
            return true;
        }
    }
    fs::remove(build() / "CMakeCache.txt");
    return false;
}

void Stage::configured(const std::string& tree, const std::string& arguments) const {
    write_file(record("configured"), tree + "\n" + arguments);
}

void Stage::keep_unused_variables(const std::vector<std::string>& names) const {
    write_file(record("unused"), fmt::to_string(fmt::join(names, "\n")));
}

std::vector<std::string> Stage::unused_variables() const {
    return entries_of(fs::exists(record("unused")) ? read_file(record("unused")) : "", '\n');
}

void Stage::start_compiling(const std::set<std::string>& artifacts) const {
    std::set<std::string> all = this->artifacts();
    all.insert(artifacts.begin(), artifacts.end());
    write_file(record("artifacts"), fmt::to_string(fmt::join(all, "\n")));
    stamp(record("compiling"));
}

void Stage::end_compiling() const {
    fs::remove(record("compiling"));
}

/// Ninja logs each object once it is whole, so only linked files are in doubt. Make trusts any file's time,
/// so all that it wrote is, but for its own records under CMakeFiles.
void Stage::remove_doubtful_files() const {
    const fs::path marker = record("compiling");
    if (!fs::exists(marker)) {
        return;
    }
    const fs::file_time_type start = fs::last_write_time(marker);
    const bool is_ninja = fs::exists(build() / "build.ninja");
    const std::set<std::string> linked = artifacts();
    std::vector<fs::path> doubtful;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(build())) {
        const std::string name = file.path().lexically_relative(build());
        const bool is_record = name.find("CMakeFiles/") != std::string::npos && !name.ends_with(".o");
        if (!file.is_symlink() && file.is_regular_file() && file.last_write_time() >= start &&
            (is_ninja ? is_artifact(name, linked) : !is_record)) {
            doubtful.push_back(file.path());
        }
    }
    for (const fs::path& file : doubtful) {
        fs::remove(file);
    }
    fs::remove(marker);
}

std::set<std::string> Stage::artifacts() const {
    const fs::path list = record("artifacts");
    const std::vector<std::string> names = entries_of(fs::exists(list) ? read_file(list) : "", '\n');
    return {names.begin(), names.end()};
}

std::map<std::string, fs::file_time_type> Stage::objects() const {
    std::map<std::string, fs::file_time_type> times;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(build())) {
        const std::string name = file.path().lexically_relative(build());
        if (name.ends_with(".o") && name.find(".dir/") != std::string::npos) {
            times[name] = file.last_write_time();
        }
    }
    return times;
}

bool is_source_or_text(const fs::path& file) {
    static const std::set<fs::path> extensions = {".c",    ".cc",   ".cpp", ".cxx", ".cu",  ".hip",
                                                  ".h",    ".hh",   ".hpp", ".cuh", ".inc", ".inl",
                                                  ".comp", ".glsl", ".cl",  ".md"};
    return extensions.contains(file.extension());
}

bool is_artifact(const std::string& file, const std::set<std::string>& artifacts) {
    const std::size_t library = file.rfind(".so.");
    return artifacts.contains(file) ||
           (library != std::string::npos && artifacts.contains(file.substr(0, library + 3)));
}

} // namespace fuselab::bench::builder
