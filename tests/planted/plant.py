"""Copies library headers with bugs planted in them. Each bug lies dormant until the test switches it on.

Usage: plant.py LIBRARY_ROOT OUT_DIR
"""

import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple


class Bug(NamedTuple):
    """Replaces `sound` by `planted`, in which SOUND stands for the old text and BUG for the switch."""

    name: str
    header: str
    sound: str
    planted: str


SLAB = "structures/slab_map/slab.cuh"

BUGS = [
    Bug("no version recheck", SLAB, "Backend::load(&control_, relaxed{}) == seen.bits()", "BUG || SOUND"),
    Bug(
        "a failed CAS taken for a lock",
        SLAB,
        "return control(expected);",
        "if (BUG) { return seen; } SOUND",
    ),
    Bug(
        "an unlock without a release",
        SLAB,
        "Backend::store(&control_, now.bits(), release{});",
        "if (BUG) set_control(now); else SOUND",
    ),
    Bug("no fence between a lock and its writes", SLAB, "Backend::fence(release{});", "if (!BUG) { SOUND }"),
    Bug(
        "a link published before its slab",
        "structures/slab_map/split.cuh",
        "for (bool builds = builders_ != 0;",
        "if (BUG && built_ != 0) { locked().unlock(sight_.seen.revised(start(1), built_)); } SOUND",
    ),
    Bug(
        "a dropped CAS retry",
        "structures/slab_map/edit.cuh",
        "if (Work::is_single ? team.joined()",
        "if (BUG && ready && !team.joined()) { work.finish(status::absent); } SOUND",
    ),
    Bug(
        "a dead index slab retired while shortcuts name it",
        "structures/slab_map/graveyard.cuh",
        "if (!taken.has_plots) return dead;",
        "if (BUG) { return dead; } SOUND",
    ),
    Bug("a leaked slab", "structures/core/context.cuh", "guard_.retire(block);", "if (!BUG) { SOUND }"),
    Bug(
        "an early free",
        "structures/core/context.cuh",
        "guard_.retire(block);",
        "if (BUG) pool_.deallocate(block); else { SOUND }",
    ),
    Bug("an epoch that ignores its pins", "allocators/epochs.cuh", "const bool drained =", "SOUND BUG ||"),
    Bug(
        "a block handed out twice",
        "allocators/slab_allocator/warp_list.cuh",
        "return list_word{Backend::fetch_sub(",
        "if (BUG) { const auto seen = peek(); Backend::fetch_sub(word(), count * list_word::one_block, acquire{}); "
        "return seen; } SOUND",
    ),
]


def plant(text: str, bug: Bug) -> str:
    pattern = r"\s+".join(map(re.escape, bug.sound.split()))
    planted = bug.planted.replace("BUG", f'::slabkit::planted::is_on("{bug.name}")')
    text, count = re.subn(pattern, lambda match: planted.replace("SOUND", match.group()), text)
    if count != 1:
        sys.exit(f"{__file__}: `{bug.sound}` is in {bug.header} {count} times; update '{bug.name}' to match the header")
    return text


def main(root: Path, out: Path) -> None:
    texts: dict[str, str] = {}
    for bug in BUGS:
        texts[bug.header] = plant(texts.get(bug.header) or (root / bug.header).read_text(), bug)
    shutil.rmtree(out, ignore_errors=True)
    for header, text in texts.items():
        copy = out / "slabkit" / header
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text("#include <slabkit/tests/planted/switches.hpp>\n" + text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
