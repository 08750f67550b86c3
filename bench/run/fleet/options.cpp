#include "bench/run/fleet/options.hpp"

#include "bench/config/values.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

Destination parse_destination(const std::string& text) {
    const std::size_t colon = text.find(':');
    Destination destination{named<Transport>(lower_case(text.substr(0, colon)), "kind of place"),
                            colon == std::string::npos ? "" : text.substr(colon + 1)};
    const std::string& target = destination.target;
    if (target.empty() != (destination.transport == Transport::local) || target.starts_with('-') ||
        std::ranges::any_of(target, [](unsigned char letter) { return letter <= ' '; })) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a place", text),
                    "write ssh:HOST, slurm:PARTITION or local");
    }
    return destination;
}

Apply add_words(std::vector<std::string>& words) {
    return [&words](const std::string& text) {
        std::ranges::copy(split_words(text), std::back_inserter(words));
    };
}

} // namespace

std::string Destination::name() const {
    return fmt::format("{}{}{}", name_of(transport), target.empty() ? "" : ":", target);
}

Options fleet_options(FleetOptions& fleet) {
    const auto add_destination = [&fleet](const std::string& text) {
        if (const Destination place = parse_destination(text);
            std::ranges::count(fleet.destinations, place) == 0) {
            fleet.destinations.push_back(place);
        }
    };
    return {
        {"on", "PLACE", "Send cells to ssh:HOST, slurm:PARTITION or local", for_each_part(add_destination),
         Arity::many},
        {.name = "parallel",
         .value_name = "[N]",
         .help = "Run cells on separate devices side by side, at most N a place",
         .apply = into(fleet.most_jobs, 1, 1024),
         .implied = "16"},
        {"ssh-option", "WORDS", "More arguments for ssh, such as '-p 2222'", add_words(fleet.ssh_arguments),
         Arity::many},
        {"sbatch-option", "WORDS", "More arguments for sbatch, such as '--mem=64G'",
         add_words(fleet.sbatch_arguments), Arity::many},
        {"remote-program", "PATH", "fuselab on the other machines [this path, or else on their PATH]",
         into(fleet.remote_program)},
    };
}

} // namespace fuselab::bench
