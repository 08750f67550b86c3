# shellcheck shell=bash disable=SC2034
# The steps that quickstart, test and CI share. Sourced, from the root of the checkout.

product_packages=(g++ cmake ninja-build git libboost-dev libcli11-dev libcsv-dev libcurl4-openssl-dev libfmt-dev
    libicu-dev libsqlite3-dev libssl-dev libtomlplusplus-dev libze-dev nlohmann-json3-dev zlib1g-dev)
test_packages=(libbenchmark-dev libgmock-dev libgtest-dev make python3)

say() {
    echo "fuselab: $*" >&2
}

# install_packages NAME...: installs those that are missing, and says which before it does.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu; going on in the hope that you have the likes of: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "installing with apt-get: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || { say "that needs root, and there is no sudo: install them, then run this again"; exit 1; }
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build [CMAKE_OPTION...]: configures and builds build/. A new folder gets Ninja and a translation unit for each
# source folder, which takes a third of the time; one that you configured yourself keeps your choices.
build() {
    local first_time=()
    [[ -f build/CMakeCache.txt ]] || first_time=(-G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)
    cmake -S . -B build "${first_time[@]}" "$@" --log-level=WARNING
    cmake --build build --parallel "$(nproc)"
}
