"""A user-defined stage is saved with the model, and is loaded only if it is trusted."""

import subprocess
import sys

from pluggable_parser import sample

STAGE_SOURCE = """
import pluggable_parser as pp

class Lower(pp.Stage):
    reads, fills = ("form",), ("lemma",)

    def annotate(self, treebank, options):
        return treebank.with_columns(lemma=treebank.columns["form"].map(str.lower))

    def stored(self):
        return {}

    @classmethod
    def restore(cls, stored, trusted):
        return cls()
"""


def test_custom_stage_is_trusted_by_its_file_path(pparse, tmp_path):
    (tmp_path / "lowercase.py").write_text(STAGE_SOURCE)
    script = (
        "import lowercase, pluggable_parser as pp;"
        f"p = pp.train({str(sample.TEST)!r}, columns='form');"
        "pp.Parser([lowercase.Lower(), *p.stages], p.training).save('m.pparse')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    (tmp_path / "words.txt").write_text("Dogs bark\n")
    parse = "parse", "m.pparse", "words.txt", "--format", "text"
    assert "--trust" in pparse(*parse, fails=True).stderr
    assert "\tDogs\tdogs\t" in pparse(*parse, "--trust", "lowercase.py:Lower").stdout
