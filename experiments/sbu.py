"""SBU Kinect Interaction in its five standard folds: the paper's Table 5."""

import sys
from collections.abc import Sequence

from experiments.studies.reproduction import Reproduction


def main(command: Sequence[str] | None = None) -> int:
    return Reproduction("sbu", "SBU", folds=5, configs=("clean", "noisy")).main(__doc__, command)


if __name__ == "__main__":
    sys.exit(main())
