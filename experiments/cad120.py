"""CAD-120 in four folds that each hold out one subject: the paper's Table 2."""

import sys
from collections.abc import Sequence

from experiments.studies.reproduction import Reproduction


def main(command: Sequence[str] | None = None) -> int:
    return Reproduction("cad120", "CAD-120", folds=4).main(__doc__, command)


if __name__ == "__main__":
    sys.exit(main())
