import re
from pathlib import Path

import lcnn_jax
from tests.helpers import toy_data

ROOT = Path(__file__).parent.parent


def test_the_python_guide_runs(tmp_path, monkeypatch):
    toy_data.write_manifest(tmp_path)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {"__name__": __name__}
    exec("\n".join(blocks), names)
    assert names["result"].scores.shape == (4, 2)
    assert type(names["model"].config.subnetwork).__name__ == "MeanFrame"


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_public_name_exists():
    assert all(getattr(lcnn_jax, name) for name in lcnn_jax.__all__)
