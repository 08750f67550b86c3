#include "bench/analysis/experiment.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace fuselab::bench::analysis {
namespace {

constexpr Address page_bytes = 4096; // more than any back end's alignment, or its padding of a last row

bool is_within(const Graph& graph, std::span<const Id> nodes, Id id) {
    return std::ranges::binary_search(nodes, graph.origin(id));
}

/// Only a view that shows its origin as it is can be left out.
bool can_drop_views(const Graph& graph, std::span<const Id> nodes) {
    return std::ranges::all_of(nodes, [&](Id node) {
        return std::ranges::all_of(graph[node].sources, [&](Id source) {
            const Tensor& origin = graph[graph.origin(source)];
            return !is_within(graph, nodes, source) ||
                   (graph[source].sizes == origin.sizes && graph[source].address == origin.address);
        });
    });
}

void keep_one_column(Tensor& tensor, std::size_t dimension) {
    tensor.sizes.at(dimension) = 1;
    for (std::size_t higher = dimension + 1; higher < tensor.sizes.size(); ++higher) {
        if (tensor.sizes.at(higher) == 1) {
            tensor.strides.at(higher) = tensor.strides.at(higher - 1) * tensor.sizes.at(higher - 1);
        }
    }
}

class Rebuilder {
public:
    Rebuilder(const Graph& graph, std::span<const Id> nodes, const Changes& changes, Witness witness)
        : graph_(graph), nodes_(nodes), changes_(changes), witness_(witness) {}

    Experiment build() && {
        const std::vector<Obstacle> obstacles = obstacles_at(graph_, nodes_);
        for (const Id input : graph_.inputs_of(nodes_)) {
            add_input(input);
        }
        const std::set<Id> views = changes_.contains(Change::no_views) ? std::set<Id>{} : own_views();
        for (Id id = nodes_.front(); id <= nodes_.back() || views.contains(id); ++id) {
            if (std::ranges::binary_search(nodes_, id)) {
                result_.nodes.push_back(add_node(id));
            } else if (views.contains(id)) {
                add_node(id);
            }
            for (const Obstacle& obstacle : obstacles) {
                if (obstacle.subject == id && !views.contains(obstacle.other)) {
                    add_intruder(obstacle.reason);
                }
            }
        }
        for (const Id middle : nodes_.first(nodes_.size() - 1)) {
            if (changes_.contains(Change::one_reader)) {
                result_.tensors[copies_.at(middle)].is_output = false;
            } else {
                add_readers_of(middle);
            }
        }
        lay_out();
        return std::move(result_);
    }

private:
    /// Tensors of one region keep their distances wherever they overlap. Region 0 is the real memory.
    Id add(Tensor tensor, std::size_t region) {
        result_.tensors.push_back(std::move(tensor));
        regions_.push_back(region);
        return regions_.size() - 1;
    }

    std::size_t new_region() { return ++last_region_; }
    std::size_t region_for_own_memory() {
        return changes_.contains(Change::separate_buffers) ? new_region() : 0;
    }

    [[nodiscard]] Tensor copy_of(Id id) const {
        Tensor tensor = graph_[id];
        tensor.buffer = "device";
        tensor.is_weight = graph_[graph_.origin(id)].is_weight;
        const std::optional<std::size_t> dimension = graph_.token_dimension(id);
        if (dimension && changes_.contains(Change::one_column)) {
            keep_one_column(tensor, *dimension);
        }
        return tensor;
    }

    Id add_view(Id shown) {
        Tensor view = result_.tensors[shown];
        view.is_leaf = view.is_output = false;
        view.op = view.ggml_op = "VIEW";
        view.sources = {shown};
        view.borrows_memory = true;
        view.parameters.clear();
        view.slots.clear();
        return add(view, regions_[shown]);
    }

    /// An input that was a node stays one, as a view, since rules on overlaps pass over leaves.
    void add_input(Id input) {
        Tensor leaf = copy_of(input);
        leaf.is_leaf = true;
        leaf.op = leaf.ggml_op = "NONE";
        leaf.is_output = leaf.borrows_memory = false;
        leaf.sources.clear();
        leaf.slots.clear();
        const Id id = add(leaf, region_for_own_memory());
        copies_[input] = graph_[input].is_leaf ? id : add_view(id);
    }

    Id add_node(Id node) {
        Tensor tensor = copy_of(node);
        for (Id& source : tensor.sources) {
            source = copies_.at(copies_.contains(source) ? source : graph_.origin(source));
        }
        const auto holds_it = [&](Id source) { return result_.tensors[source].overlaps(tensor); };
        const auto lender = std::find_if(tensor.sources.rbegin(), tensor.sources.rend(), holds_it);
        tensor.borrows_memory &= lender != tensor.sources.rend();
        if (tensor.borrows_memory) {
            return copies_[node] = add(tensor, regions_[*lender]);
        }
        const bool holds_canary = witness_ == Witness::canary && node != nodes_.back();
        return copies_[node] = add(tensor, holds_canary ? new_region() : region_for_own_memory());
    }

    /// A node of no consequence, on a leaf of its own or on a result of the site.
    void add_bystander(std::optional<Id> read = std::nullopt) {
        Tensor tensor{.is_leaf = true, .op = "NONE", .name = "bystander", .type = "f32"};
        tensor.strides.fill(sizeof(float));
        tensor.bytes = sizeof(float);
        tensor.buffer = "device";
        tensor.ggml_op = tensor.op;
        const Id source = read ? *read : add(tensor, new_region());
        tensor = result_.tensors[source];
        tensor.is_leaf = tensor.is_output = tensor.borrows_memory = false;
        tensor.op = tensor.ggml_op = "DUP";
        tensor.sources = {source};
        tensor.parameters.clear();
        tensor.slots.clear();
        add(tensor, new_region());
    }

    void add_intruder(Reason reason) {
        if (reason == Reason::node_between && !changes_.contains(Change::adjacent)) {
            add_bystander();
        }
        if (reason == Reason::view_between && !changes_.contains(Change::no_views)) {
            add_view(0);
        }
    }

    /// Rules count the uses of a view apart from those of its origin, so the stand-in reads what the reader
    /// does.
    void add_readers_of(Id middle) {
        std::set<Id> read;
        for (const Id reader : graph_.readers(middle)) {
            for (const Id source : graph_[reader].sources) {
                if (graph_.origin(source) == middle && !std::ranges::binary_search(nodes_, reader)) {
                    read.insert(copies_.at(copies_.contains(source) ? source : middle));
                }
            }
        }
        for (const Id id : read) {
            add_bystander(id);
        }
    }

    /// Views of the site's results: those among its nodes, and those right behind them, which a rule may ask
    /// for.
    [[nodiscard]] std::set<Id> own_views() const {
        std::set<Id> views;
        for (Id id = nodes_.front(); id < graph_.size(); ++id) {
            if (graph_[id].is_view() && is_within(graph_, nodes_, id)) {
                views.insert(id);
            } else if (id > nodes_.back()) {
                break;
            }
        }
        return views;
    }

    /// Closes the gaps between runs of overlapping tensors, and keeps each address's place in its page.
    void lay_out() {
        std::map<std::pair<bool, std::size_t>, std::multimap<Address, Tensor*>> regions;
        for (Id id = 0; id < regions_.size(); ++id) {
            Tensor& tensor = result_.tensors[id];
            regions[{tensor.is_weight, regions_[id]}].emplace(tensor.address, &tensor);
        }
        std::map<bool, Address> used;
        for (const auto& [key, tensors] : regions) {
            Address& end = used[key.first];
            Address run_end = 0;
            Address shift = 0; // modulo 2^64
            for (const auto& [address, tensor] : tensors) {
                if (address >= run_end) {
                    shift = (end / page_bytes + 2) * page_bytes + address % page_bytes - address;
                }
                run_end = std::max(run_end, address + tensor->bytes);
                tensor->address += shift;
                end = run_end + shift;
            }
        }
    }

    const Graph& graph_;
    std::span<const Id> nodes_;
    const Changes& changes_;
    Witness witness_;
    Experiment result_;
    std::vector<std::size_t> regions_; // of each tensor of the result
    std::size_t last_region_ = 0;
    std::map<Id, Id> copies_;
};

} // namespace

std::optional<Change> remedy_for(Reason reason) {
    switch (reason) {
    case Reason::view_between:
        return Change::no_views;
    case Reason::node_between:
        return Change::adjacent;
    case Reason::is_output:
    case Reason::second_reader:
        return Change::one_reader;
    case Reason::partial_overlap:
    case Reason::exact_alias:
        return Change::separate_buffers;
    case Reason::columns:
        return Change::one_column;
    default:
        return std::nullopt;
    }
}

Changes possible_changes(const Graph& graph, std::span<const Id> nodes) {
    Changes changes;
    for (const Obstacle& obstacle : obstacles_at(graph, nodes)) {
        changes.insert(*remedy_for(obstacle.reason));
    }
    if (!can_drop_views(graph, nodes)) {
        changes.erase(Change::no_views);
    }
    return changes;
}

std::vector<Changes> trials_of(const Changes& possible) {
    std::vector<Changes> trials(1);
    for (const Change change : possible) {
        for (std::size_t index = 0, count = trials.size(); index < count; ++index) {
            Changes more = trials[index];
            more.insert(change);
            trials.push_back(more);
        }
    }
    std::ranges::sort(trials, {}, [&](const Changes& changes) {
        return std::tuple(!changes.empty() && changes != possible, changes.size(), changes);
    });
    return trials;
}

Experiment experiment_on(const Graph& graph, std::span<const Id> nodes, const Changes& changes,
                         Witness witness) {
    return Rebuilder(graph, nodes, changes, witness).build();
}

std::optional<bool> fired_by_trace(Experiment experiment, Address weights, Address others,
                                   std::span<const Launch> launches) {
    for (Tensor& tensor : experiment.tensors) {
        tensor.address += tensor.is_weight ? weights : others;
    }
    const Graph graph(experiment.tensors);
    const Placement placement(graph, align(graph, launches));
    bool is_one_group = true;
    for (const Id node : experiment.nodes) {
        if (placement.group_of(node).basis != Basis::traced) {
            return std::nullopt;
        }
        is_one_group &= placement.together(node, experiment.nodes.back());
    }
    return is_one_group;
}

std::optional<bool> fired_by_canary(const Experiment& experiment, std::span<const Id> unwritten) {
    const Graph graph(experiment.tensors);
    std::optional<bool> fired = true;
    for (const Id middle : std::span(experiment.nodes).first(experiment.nodes.size() - 1)) {
        // Work in place may leave the canary as it was, as a clamp does.
        if (std::ranges::count(unwritten, middle) == 0 || graph[middle].borrows_memory) {
            if (!graph.leaves(middle, experiment.nodes) && !graph[middle].borrows_memory) {
                return false;
            }
            fired.reset();
        }
    }
    return fired;
}

} // namespace fuselab::bench::analysis
