"""The Python examples in the manual work as printed."""
import re
import subprocess
import sys

import pytest

from launcher import PATIENCE, ROOT

ADDRESS = '"localhost", 5672'


def script(page):
    """A page's examples run in order as one program, so later ones may build on earlier ones."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


PAGES = [page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))] if script(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(daemon, page):
    source = script(page)
    # Any other way to connect would reach whatever broker this machine has on the usual port.
    assert source.count("BlockingConnection(") == source.count(f"ConnectionParameters({ADDRESS})") > 0
    program = daemon.start().home / "examples.py"
    program.write_text(source.replace(ADDRESS, f'"127.0.0.1", {daemon.port}'))
    subprocess.run([sys.executable, program], check=True, timeout=PATIENCE)
