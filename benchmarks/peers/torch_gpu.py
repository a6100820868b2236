"""Times y = x @ w in bfloat16 on a GPU, with w resident and x and y in ordinary host memory."""

from __future__ import annotations

import statistics
import sys
import time

import torch


def main(side: int, runs: int) -> None:
    x = torch.randint(-1, 2, (side, side)).bfloat16()
    w = torch.randint(-1, 2, (side, side)).bfloat16()
    expected = (x[-1].double() @ w.double()).bfloat16()
    resident = w.cuda()
    seconds = []
    for _ in range(2 * runs):
        started = time.perf_counter()
        y = (x.cuda() @ resident).cpu()
        seconds.append(time.perf_counter() - started)
        if not torch.allclose(y[-1].float(), expected.float(), atol=2):
            raise SystemExit("PyTorch gave a wrong result.")
    print("seconds", statistics.median(seconds[runs:]))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
