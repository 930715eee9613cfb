import subprocess
import sys
from pathlib import Path


def test_corrupt_input_is_parsed_correctly_or_rejected():
    script = Path(__file__).with_name("fuzz.py")
    result = subprocess.run([sys.executable, script, "150"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    # All four targets both accepted and rejected some inputs, so the mutation rate is useful.
    assert len(result.stdout.splitlines()) == 8
