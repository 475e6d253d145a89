"""A structure that lacks a call gets one compile error, which names the call. CMakeLists.txt passes the compilers.

The cases share a unit, since parsing the headers is most of the cost. So the errors must be exactly one for each case.
"""

import os
import re
import subprocess

import pytest

from slabkit_tools.workspace import ROOT

PRELUDE = """
#include <slabkit/experiments/maps/adapter.cuh>
#include <slabkit/structures/linked_list.cuh>
#include <slabkit/structures/sorted_vector.cuh>
#include <slabkit/tests/conformance/adapter.cuh>
#include "examples/tutorial/chain_map.cuh"

using Backend = SLABKIT_BACKEND;
using Key = std::uint32_t;
using Less = cuda::std::less<Key>;
using point = tutorial::chain_core<Key, Key, Backend, Less>;
using ordered = slabkit::detail::towers::core<Key, Key, Backend, Less, slabkit::detail::towers::one_level>;
using batch = slabkit::sorted_vector<Key, Key, Backend>;

template <class Core>
void use(Key* keys, bool* found) {
  slabkit::basic_map<Core> map;
  map.reserve(1);
  map.insert(keys, keys + 1, keys);
  map.find(keys, keys + 1, keys, found);
  if constexpr (std::is_base_of_v<ordered, Core>) map.floor(keys, keys + 1, keys, keys, found);
  map.erase(keys, keys + 1);
  map.validate();
}
"""

USE = "template void use<CASE>(Key*, bool*);"
TEST = "const slabkit::conformance::adapter<CASE, Less> CASE_subject({});"
MEASURE = 'const bool CASE_added = slabkit::experiments::register_map<CASE>("", "");'
CASES = [
    ("point", "core", ["set_up", "bytes_for", "find", "insert", "erase", "start", "walk"], USE),
    ("ordered", "core", ["scan", "last_before"], USE),
    ("batch", "owner", ["erase"], TEST),
    ("batch", "owner", ["insert", "find", "size", "reserve", "clear", "memory_usage", "wait", "validate"], MEASURE),
    ("batch", "owner", ["copy_to", "range"], MEASURE),
]


def without(base, call, use):
    """A data member hides the base's call of that name."""
    case = f"struct CASE : {base} {{ using {base}::{base}; int {call}; }};\n{use}\n"
    return case.replace("CASE", f"{base}_without_{call}")


def errors_in(text, compiler, folder):
    if not os.environ.get(compiler):
        pytest.skip("the gpu backend is not built")
    flags = {
        "CXX": ["-xc++", "-fsyntax-only", f"-isystem{os.environ['CCCL_ROOT']}"],
        "CUDACXX": ["--ptx", "--extended-lambda", "--expt-relaxed-constexpr"],
    }
    (folder / "cases.cu").write_text(text)
    command = [os.environ[compiler], "-std=c++20", *flags[compiler], f"-I{ROOT}/include", f"-I{ROOT}", "cases.cu"]
    said = subprocess.run(command, capture_output=True, text=True, check=False, cwd=folder).stderr
    return re.findall(r"\berror(?: #\S+)?: (.*)", said)


@pytest.mark.parametrize("compiler", ["CXX", "CUDACXX"])
def test_each_missing_call_is_one_error_that_names_it(compiler, tmp_path):
    cases = [without(base, call, use) for base, _, calls, use in CASES for call in calls]
    errors = errors_in(PRELUDE + "".join(cases), compiler, tmp_path)

    named = [re.search(r"slabkit: the (?:ordered )?(\w+) lacks the call [^(]*?(\w+)\(", error) for error in errors]
    assert all(named), errors
    expected = [(part, call) for _, part, calls, _ in CASES for call in calls]
    assert sorted(match.groups() for match in named) == sorted(expected)


def test_a_wrong_template_argument_is_one_error_that_says_what_to_do(tmp_path):
    text = """
        #include <slabkit/structures/slab_map.cuh>
        template <class K, class V, class B, class C>
        struct unordered : slabkit::detail::slabs::core<K, V, B, C, slabkit::tiny_slabs> {
          using unordered::core::core;
          int scan, last_before;
        };
        struct large { char bytes[33]; };
        auto a = slabkit::slab_map<int, int>().size();
        auto b = slabkit::slab_map<int, large, slabkit::cpu>().size();
        auto c = slabkit::multimap_of<unordered, int, int, slabkit::cpu, cuda::std::less<int>>().size();
    """
    errors = errors_in(text, "CXX", tmp_path)
    expected = ["needs nvcc", "at most 32 bytes", "void scan(", "last_before("]
    assert len(errors) == len(expected) and all(map(str.__contains__, errors, expected)), errors
