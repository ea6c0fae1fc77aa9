import re
import shlex
from pathlib import Path

from PIL import Image

from lcnn_jax.command.main import main
from tests.helpers import toy_data
from tests.helpers.recordings import write_video

GUIDE = (Path(__file__).parent.parent / "docs/guide.md").read_text()
MOTIONS = {"sit": "down", "wave": "right"}


def lay_out_clips():
    """Makes the files that the guide's tree shows."""
    seed = 0
    for split, classes in re.findall(r"^  (\w+)/\n((?:    .*\n)+)", GUIDE, re.MULTILINE):
        for label, names in re.findall(r"(\w+)/(.*)", classes):
            folder = Path("clips", split, label)
            folder.mkdir(parents=True)
            for name in names.split():
                seed += 1
                write_video(folder / name, toy_data.sliding_block(MOTIONS[label], seed))
    write_video(Path("new.mkv"), toy_data.sliding_block(MOTIONS["wave"], 0, frames=30))


def test_the_guide_leads_from_class_folders_to_a_prediction(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lay_out_clips()
    printed = {}
    for line in re.findall(r"^    lcnn (.*)", GUIDE, re.MULTILINE):
        command, *arguments = shlex.split(line)
        tiny = toy_data.SMALL_FLAGS if command == "train" else []
        assert main([command, *arguments, *tiny]) == 0, line
        printed[command] = printed.get(command, "") + capsys.readouterr().out

    assert list(printed) == ["check", "train", "evaluate", "predict"]
    assert re.findall(r"(\d+) readable", printed["check"]) == ["16"]
    assert "2 classes" in printed["train"]
    assert "100.0%" in printed["evaluate"] and "4 clips" in printed["evaluate"]
    assert printed["predict"].startswith("new.mkv: wave") and "-1.00 s" in printed["predict"]
    for picture in ("sheet.png", "new.png"):
        with Image.open(picture) as image:
            assert image.width > 1000
