"""Generate the catalogue of UD treebanks from clones of UD's repositories.

    python scripts/build_catalogue.py --docs docs --automation docs-automation --tools tools UD_*

`docs-automation` lists the treebanks of each release, and `docs` describes those of the newest.
File names and earlier licences come from the release tags of each treebank's clone, and statistics
from its newest tag. Without a tag they are omitted, except that `tools` names the training files
that have suffixes. Clones may be bare, and may have any directory name.
"""

import argparse
import html
import json
import re
import subprocess
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from pluggable_parser.ud import catalogue
from pluggable_parser.ud.catalogue import MAX_TRAINING_WORDS, SPLITS, parse_release

FIRST_RELEASE = "2.2"  # since this release, file names include the treebank's name
GENERAL_GENRES = {"news", "web", "wiki"}
MAX_DEFAULT_WORDS = 1_000_000  # a larger download would be mostly discarded by sampling

type Entry = dict[str, Any]


def run_git(repository: Path, *arguments: str) -> str:
    command = ["git", "-C", str(repository), *arguments]
    return subprocess.check_output(command, encoding="utf-8", errors="replace")


def find_group(pattern: str, text: str) -> str:
    """Return the first group of the first match of `pattern` in `text`, which must have one."""
    return html.unescape(re.findall(pattern, text)[0]).strip()


def read_releases(automation: Path) -> dict[str, set[str]]:
    """Return the repositories of each release, oldest first, under their current names."""
    metadata = json.loads(run_git(automation, "show", "HEAD:valdan/releases.json"))
    releases: dict[str, set[str]] = {}
    for release in sorted(metadata["releases"], key=parse_release):
        if parse_release(release) >= parse_release(FIRST_RELEASE):
            releases[release] = set(metadata["releases"][release]["treebanks"])
            new_names = dict(metadata["renamed_after_release"].get(release, []))
            for earlier, names in releases.items():
                releases[earlier] = {new_names.get(name, name) for name in names}
    return releases


def read_overview(docs: Path) -> dict[str, Entry]:
    """Return the facts in the treebank list of UD's home page, by repository."""
    entries = {}
    page = run_git(docs, "show", "HEAD:_includes/at_glance.html")
    for section in page.split("ud-subaccordion")[1:]:
        repository = find_group(r"UniversalDependencies/(UD_[^/]+)/tree/master", section)
        summary = section.partition("</summary>")[0]
        hints = re.findall(r'data-hint="([^"]*)"', summary)
        contributors = find_group(r"Contributors:([^<]*)", section).split(", ")
        entries[repository] = {
            "name": find_group(r'href="treebanks/([^/]+)/index', section),
            "language": repository.removeprefix("UD_").rpartition("-")[0].replace("_", " "),
            "repository": repository,
            "words": int(find_group(r"([\d,]+) words", summary).replace(",", "")),
            "genres": hints[-3].split(),
            "licence": hints[-2],
            "credit": ", ".join(dict.fromkeys(contributors)),
            "has_text": "Underlying text not included" not in hints,
            "score": float(find_group(r"score=([\d.e-]+)", summary)),
        }
    return entries


def read_training_suffixes(tools: Path) -> dict[str, list[str]]:
    """Return the suffixes, such as `train-a`, of the repositories with several training files."""
    source = run_git(tools, "show", "HEAD:udlib.pm")
    rows = re.findall(r"'(UD_[\w-]+)'\s*=> \{'desc'.*'files' => \[(.*)\]", source)
    return {repository: re.findall(r"'([\w-]+)'", names) for repository, names in rows}


def identify_clones(clones: list[Path], overview: dict[str, Entry]) -> dict[str, Path]:
    """Return each of `clones` by the treebank name that its test file has."""
    clones_by_name = {}
    for clone in clones:
        listing = run_git(clone, "ls-tree", "--name-only", "HEAD")
        clones_by_name[find_group(r"(\w+)-ud-test\.conllu", listing)] = clone
    if unknown := clones_by_name.keys() - {entry["name"] for entry in overview.values()}:
        raise SystemExit(f"these clones are not treebanks of the newest release: {sorted(unknown)}")
    return clones_by_name


def read_tag(clone: Path, tag: str) -> Entry:
    """Return the files of each split at `tag`, and the licence if the README states one."""
    names = run_git(clone, "ls-tree", "--name-only", tag).splitlines()
    facts: Entry = {
        "files": {
            split: [name for name in names if re.fullmatch(rf"\w+-ud-{split}[\w-]*\.conllu", name)]
            for split in SPLITS
        }
    }
    for readme in sorted({"README.txt", "README.md"}.intersection(names))[:1]:
        text = run_git(clone, "show", f"{tag}:{readme}").rpartition("Machine-readable metadata")[2]
        if licences := re.findall(r"(?m)^License: *(\S.*?)\s*$", text):
            facts["licence"] = licences[-1]
    return facts


def read_statistics(clone: Path, tag: str) -> Entry:
    """Return the training size, and which annotation layers are present, from `stats.xml`."""
    # Its comments quote words, so they may contain `--`, which XML does not allow.
    text = re.sub(r"(?s)<!--.*?-->", "", run_git(clone, "show", f"{tag}:stats.xml"))
    size = ElementTree.fromstring(find_group(r"(?s)(<size>.*</size>)", text))
    return {
        "training_words": int(size.findtext("train/words") or size.findtext("train/tokens") or 0),
        "has_lemmas": int(find_group(r'<lemmas unique="(\d+)"', text)) > 1,
        "has_features": int(find_group(r'<feats unique="(\d+)"', text)) > 0,
    }


def describe_history(
    entry: Entry, releases: dict[str, set[str]], clone: Path | None, suffixes: list[str]
) -> Entry:
    """Return the statistics of `entry`, and its facts in each release in which they change."""
    tags = run_git(clone, "tag").split() if clone else []
    newest, history, previous = list(releases)[-1], {}, None
    for release, repositories in releases.items():
        facts: Entry | None = None  # the treebank is not in this release
        if entry["repository"] in repositories:
            facts = read_tag(clone, f"r{release}") if clone and f"r{release}" in tags else {}
            if release == newest or facts.get("licence") == entry["licence"]:
                facts.pop("licence", None)
            if release == newest and suffixes and not facts:
                names = [f"{entry['name']}-ud-{suffix}.conllu" for suffix in sorted(suffixes)]
                facts = {"files": {"train": names}}
        if facts != previous:
            history[release] = previous = facts
    tagged = [release for release in releases if f"r{release}" in tags]
    if not (clone and tagged):
        return {"history": history}
    statistics = read_statistics(clone, f"r{tagged[-1]}")
    return statistics | {"checked_release": tagged[-1], "history": history}


def choose_default(entries: list[Entry]) -> Entry:
    """Return the default among one language's `entries`, by the rule in `docs/languages.md`."""

    def get_usable_words(entry: Entry) -> int:
        return min(entry.get("training_words", 0), MAX_TRAINING_WORDS) * entry["has_text"]

    max_words = max(map(get_usable_words, entries))
    if not max_words:
        return max(entries, key=lambda entry: (entry["has_text"], entry["words"]))
    return max(
        (entry for entry in entries if get_usable_words(entry) >= max_words / 2),
        key=lambda entry: (
            entry["has_lemmas"],
            not GENERAL_GENRES.isdisjoint(entry["genres"]),
            entry["has_features"],
            entry["words"] <= MAX_DEFAULT_WORDS,
            "-NC" not in entry["licence"],
            entry["score"],
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("docs", "automation", "tools"):
        parser.add_argument(f"--{name}", type=Path, required=True, metavar="CLONE")
    parser.add_argument("clones", type=Path, nargs="+", help="clones of treebank repositories")
    parser.add_argument("--output", type=Path, default=catalogue.CATALOGUE_PATH)
    options = parser.parse_args()

    releases, overview = read_releases(options.automation), read_overview(options.docs)
    if mismatch := overview.keys() ^ list(releases.values())[-1]:
        raise SystemExit(f"--docs and --automation list different treebanks: {sorted(mismatch)}")
    clones = identify_clones(options.clones, overview)
    suffixes = read_training_suffixes(options.tools)
    languages: dict[str, list[Entry]] = {}
    for repository, entry in sorted(overview.items()):
        clone = clones.get(entry["name"])
        entry |= describe_history(entry, releases, clone, suffixes.get(repository, []))
        languages.setdefault(entry["language"], []).append(entry)
    lines = []
    for entries in languages.values():
        choose_default(entries)["is_default"] = True
        for entry in entries:
            del entry["score"]
            lines.append(json.dumps(entry, ensure_ascii=False))
    treebanks = ",\n".join(lines)  # one line per treebank keeps diffs readable
    options.output.write_text(
        f'{{"releases": {json.dumps(list(releases))}, "treebanks": [\n{treebanks}\n]}}\n', "utf-8"
    )


if __name__ == "__main__":
    main()
