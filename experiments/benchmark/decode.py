"""Read depth files to arrays, and print how many frames they have: `THREADS FILE...`."""

import sys
from concurrent.futures import ThreadPoolExecutor

from scipy.io import loadmat

if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[1])) as pool:
        print(sum(pool.map(lambda path: loadmat(path)["depth"].shape[-1], sys.argv[2:])))
