// What `run` needs of the embedded engine without starting it: its fusions' names, and its synthetic models.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

/// Throws, with the nearest spelling, unless the engine would take this list of fusions.
void require_fusions(const std::string& selection);

/// The single fusions that these words select, in order of precedence.
std::vector<std::string> fusions_named(const std::vector<std::string>& words);

/// Throws for a `synth:` name that is wrong. A path is the arms' to judge.
void require_model_name(const std::string& model);

/// Every `synth:SHAPE:TYPE`.
std::vector<std::string> synthetic_names();

/// The size of its file, even before a synthetic one is made. 0 for a name that is no file here.
double model_bytes(const std::string& model);

/// "Q4_K_M", as the file itself says. Empty for a synthetic model, and for a file that is not here. Throws
/// when the file does not say, or has a fork's own number for it.
std::optional<std::string> weight_type_in_file(const std::string& model);

/// The path of a model. A synthetic one is made if need be, after a word to `tell`, and is safe from
/// pruning until this program ends.
std::string model_file(const std::string& model, const std::function<void(const std::string&)>& tell);

} // namespace fuselab::bench
