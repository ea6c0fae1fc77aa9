"""Office Activity in five folds that share no subject: the paper's Tables 6 and 7."""

import sys
from collections.abc import Sequence

from experiments.studies.reproduction import Reproduction


def main(command: Sequence[str] | None = None) -> int:
    return Reproduction("oa", "Office Activity", folds=5, configs=("oa1", "oa2")).main(
        __doc__, command
    )


if __name__ == "__main__":
    sys.exit(main())
