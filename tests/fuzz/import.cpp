// One file, or two with a form feed between them, through `import` and `compare` to what they print.
#include "bench/report/file_comparison.hpp"
#include "bench/report/imported.hpp"
#include "tests/fuzz/targets.hpp"

#include <nlohmann/json.hpp>

namespace fuselab::fuzz {
namespace {

template <class Subject>
void print_in_every_format(const Subject& subject) {
    const bench::Document document = bench::document_of(subject);
    insist(!to_terminal(document, bench::Colour::off).empty() && !to_markdown(document).empty() &&
               bench::json_of(subject).is_object(),
           "something is printed");
}

} // namespace

void read_import(std::string_view bytes) {
    const std::size_t feed = bytes.find('\f');
    const bench::imported::Results base = bench::imported::read_results(bytes.substr(0, feed));
    const bench::imported::Results patch =
        feed == std::string_view::npos ? base : bench::imported::read_results(bytes.substr(feed + 1));
    print_in_every_format(std::vector<bench::ImportedFile>{{"base", base}, {"patch", patch}});
    const bool is_comparable = !base.speeds.empty() || !base.benchmarks.empty() || !base.kernels.empty();
    if (is_comparable || feed != std::string_view::npos) {
        print_in_every_format(bench::compare::compare_results({base, patch}, {}));
    }
}

} // namespace fuselab::fuzz
