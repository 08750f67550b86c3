fuselab_test(llama_builds HEAVY USES fuselab::system nlohmann_json::nlohmann_json NEEDS fuselab)
