"""Times a whole process, start-up included."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from clust_bench.measure import Measurement, Quality, WrongResultError, measure, peak_memory


def measure_process(
    case: str,
    name: str,
    arguments: Sequence[object],
    check: Callable[[str], Quality],
    *,
    peer: bool = False,
    needs: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
) -> Measurement:
    """Run ``python ARGUMENTS`` once; `check` is given what it printed."""
    peaks: list[int] = []

    def judge(finished: subprocess.CompletedProcess[str]) -> Quality:
        if finished.returncode:
            last_line = finished.stderr.strip().rpartition("\n")[2]
            raise WrongResultError(f"exit status {finished.returncode}: {last_line}")
        return check(finished.stdout)

    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, **(variables or {})}
    result = measure(
        case,
        name,
        lambda: _run(command, environment, peaks),
        judge,
        peer=peer,
        needs=needs,
        budget=0,
    )
    return replace(result, peak_bytes=max(peaks, default=0) or None)


def _run(
    command: list[str], environment: dict[str, str], peaks: list[int]
) -> subprocess.CompletedProcess[str]:
    has_ended = threading.Event()

    def watch() -> None:
        # The figure that `wait` gives would include this process's memory, inherited at the fork.
        while not has_ended.wait(0.02):
            peaks.append(peak_memory(process.pid) or 0)

    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True) as process:
        threading.Thread(target=watch).start()
        try:
            output, errors = process.communicate()
        finally:
            has_ended.set()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
