#include "bench/analysis/evidence.hpp"

#include "bench/core/kernel_name.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

namespace fuselab::bench::analysis {
namespace {

// The first three are evidence against a group. The rest choose between groups that the addresses allow.
constexpr int missing_address_cost = 20;
constexpr int foreign_address_cost = 8;
constexpr int inner_address_cost = 6; // only a word within the tensor, and not its start
constexpr int one_pointer_cost = 4;   // a kernel that works in place is still given the address twice
constexpr int named_op_cost = -2;     // the kernel is called after the op
constexpr int further_burst_cost = 3; // else any two groups could as well be one
constexpr int idle_opening_cost = 1;  // a fix-up of the last result also names the next node's input

std::string as_words(std::string_view name) {
    std::string words = "_" + lower_case(name) + "_";
    std::ranges::replace_if(words, [](char letter) { return !is_letter(letter) && !is_digit(letter); }, '_');
    return words;
}

bool lies_in(Address word, const Tensor& tensor) {
    return word >= tensor.address && word - tensor.address < static_cast<Address>(tensor.bytes);
}

bool lies_in_any(Address word, const std::vector<const Tensor*>& tensors) {
    return std::ranges::any_of(tensors, [&](const Tensor* tensor) { return lies_in(word, *tensor); });
}

std::ptrdiff_t mentions(std::span<const Burst> bursts, Address address) {
    std::ptrdiff_t count = 0;
    for (const Burst& burst : bursts) {
        count += std::ranges::equal_range(burst.words, address).size();
    }
    return count;
}

int cost_of_finding(const Tensor& tensor, std::span<const Burst> bursts) {
    if (mentions(bursts, tensor.address) > 0) {
        return 0;
    }
    const bool is_touched =
        std::ranges::any_of(bursts, [&](const Burst& burst) { return burst.touches(tensor); });
    return is_touched ? inner_address_cost : missing_address_cost;
}

/// An activation may be missing where a weight is not: its converted form can be left from an earlier
/// product.
void find_operands(const Footprint& footprint, std::span<const Burst> bursts, Fit& fit) {
    bool has_leaf = false;
    for (const Tensor* input : footprint.inputs) {
        const int cost = cost_of_finding(*input, bursts);
        fit.cost += cost;
        fit.missing_inputs += cost == missing_address_cost ? 1 : 0;
        has_leaf |= cost == 0 && input->is_leaf;
        fit.is_convincing &= cost < missing_address_cost || !input->is_leaf;
    }
    fit.is_convincing &= fit.missing_inputs == 0 || has_leaf;
    for (const Tensor* output : footprint.outputs) {
        const int cost = cost_of_finding(*output, bursts);
        fit.cost += 2 * cost; // no kernel can do without it
        fit.is_convincing &= cost < missing_address_cost;
        const auto is_overwritten = [&](const Tensor* input) {
            return input->address == output->address &&
                   std::ranges::count(footprint.destinations, input) == 0;
        };
        const bool is_in_place = std::ranges::any_of(footprint.inputs, is_overwritten);
        if (is_in_place && mentions(bursts, output->address) < 2) {
            fit.cost += one_pointer_cost;
        }
    }
}

void account_for_words(const Footprint& footprint, std::span<const Burst> bursts, Fit& fit) {
    std::set<std::vector<Address>> written; // the results that each burst names
    for (const Burst& burst : bursts) {
        std::vector<Address> results;
        std::size_t foreign = 0;
        for (const Address word : burst.tensors) {
            if (lies_in_any(word, footprint.inputs)) {
                continue;
            }
            const bool is_output = lies_in_any(word, footprint.outputs);
            if (!is_output && !lies_in_any(word, footprint.middles)) {
                ++foreign;
                continue;
            }
            results.push_back(word);
            // One launch hands a middle result to another, as unfused ones do.
            fit.is_convincing &= is_output || mentions(bursts, word) == mentions({&burst, 1}, word);
        }
        fit.cost += foreign == burst.tensors.size()
                        ? missing_address_cost
                        : foreign_address_cost * static_cast<int>(std::min<std::size_t>(foreign, 2));
        if (!results.empty()) {
            written.insert(results);
        }
    }
    // Launches that each write a result of their own are no fusion.
    if (footprint.op_words.size() > 1 && written.size() > 1) {
        fit.cost += missing_address_cost * static_cast<int>(written.size() - 1);
        fit.is_convincing = false;
    }
}

/// Whether a launch shares more of its scratch memory with the one before it than with the one after.
bool leans_back(std::span<const Launch> launches, std::size_t index) {
    const auto shared_with = [&](std::size_t other) {
        return std::ranges::count_if(launches[index].words, [&](Address word) {
            return other < launches.size() && std::ranges::count(launches[other].words, word) > 0;
        });
    };
    return shared_with(index - 1) > shared_with(index + 1);
}

} // namespace

bool Burst::touches(const Tensor& tensor) const {
    const auto word = std::ranges::lower_bound(words, tensor.address);
    return word != words.end() && lies_in(*word, tensor);
}

std::vector<Burst> bursts_of(const Graph& graph, std::span<const Launch> launches) {
    std::unordered_map<Address, const Tensor*> largest_at;
    for (Id id = 0; id < graph.size(); ++id) {
        if (const Tensor& tensor = graph[id]; tensor.bytes > 0 && !tensor.is_on_host()) {
            const Tensor*& largest = largest_at[tensor.address];
            largest = largest != nullptr && largest->bytes > tensor.bytes ? largest : &tensor;
        }
    }
    std::map<std::string, std::string> short_names;
    std::vector<Burst> bursts;
    Burst next;
    for (std::size_t index = 0; index < launches.size(); ++index) {
        const Launch& launch = launches[index];
        std::set<Address> named;
        std::ranges::copy_if(launch.words, std::inserter(named, named.end()),
                             [&](Address word) { return largest_at.contains(word); });
        if (launch.kernel == "memcpy" && named.size() == 2 &&
            largest_at[*named.begin()]->buffer != largest_at[*named.rbegin()]->buffer) {
            next = {};
            continue; // the scheduler's copy between devices is no node's work
        }
        const bool follows_last = !bursts.empty() && bursts.back().first + bursts.back().count == index;
        const auto continues_last = [&](Address word) {
            return std::ranges::any_of(bursts.back().tensors,
                                       [&](Address start) { return lies_in(word, *largest_at[start]); });
        };
        if (named.empty() && follows_last &&
            (std::ranges::any_of(launch.words, continues_last) || leans_back(launches, index))) {
            ++bursts.back().count;
            continue;
        }
        next.first = index - next.count++;
        next.words.insert(next.words.end(), launch.words.begin(), launch.words.end());
        if (!named.empty()) {
            std::ranges::sort(next.words);
            next.tensors.assign(named.begin(), named.end());
            if (!short_names.contains(launch.kernel)) {
                short_names[launch.kernel] = short_kernel_name(launch.kernel);
            }
            next.kernel = short_names[launch.kernel];
            next.kernel_words = replaced(as_words(next.kernel), "_mul_mat_", "_"); // it names no MUL
            bursts.push_back(std::exchange(next, {}));
        }
    }
    return bursts;
}

Footprint::Footprint(const Graph& graph, std::span<const Id> nodes) {
    for (const Id input : graph.inputs_of(nodes)) {
        if (graph[input].bytes > 0) {
            inputs.push_back(&graph[input]);
        }
    }
    for (const Id node : nodes) {
        (graph.leaves(node, nodes) ? outputs : middles).push_back(&graph[node]);
        if (graph[node].sources.size() > 1 &&
            graph[graph[node].sources.back()].address == graph[node].address) {
            destinations.push_back(&graph[graph[node].sources.back()]);
        }
        op_words.push_back(as_words(graph[node].op));
    }
}

Fit fit_of(const Footprint& footprint, std::span<const Burst> bursts) {
    Fit fit{.cost = further_burst_cost * (static_cast<int>(bursts.size()) - 1)};
    find_operands(footprint, bursts, fit);
    account_for_words(footprint, bursts, fit);
    for (const std::string& op : footprint.op_words) {
        if (std::ranges::any_of(bursts,
                                [&](const Burst& burst) { return contains(burst.kernel_words, op); })) {
            fit.cost += named_op_cost;
        }
    }
    const auto is_named_again = [&](Address word) { return mentions(bursts.subspan(1), word) > 0; };
    if (std::ranges::all_of(bursts.front().tensors, is_named_again)) {
        fit.cost += idle_opening_cost;
    }
    return fit;
}

} // namespace fuselab::bench::analysis
