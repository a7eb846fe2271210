"""Installs the build of torch that suits this machine, and CuPy beside a GPU.

Run it with the Python of the environment to fill, before installing clust.
"""

import subprocess
import sys

#: The newest release that the tests ran on. It has a build for CUDA 12.6.
TORCH = "torch==2.13.0"
_INDEX = "https://download.pytorch.org/whl"
#: What CUDA 13, and so PyPI's torch, needs.
_LEAST_DRIVER, _LEAST_CAPABILITY = 580, 7.5


def gpus() -> list[tuple[int, float]]:
    """Each one's driver version and compute capability. A driver too old to tell counts as none."""
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        rows = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        cells = (row.split(",") for row in rows.strip().splitlines())
        return [(int(driver.split(".")[0]), float(capability)) for driver, capability in cells]
    except (OSError, ValueError, subprocess.CalledProcessError):
        return []


def choices(found: list[tuple[int, float]], platform: str) -> list[list[str]]:
    """Arguments for pip, best first. The last always suits the CPU."""
    if not found:
        if platform != "linux":  # Only on Linux does PyPI's build bring CUDA.
            return [[TORCH]]
        return [[f"{TORCH}+cpu"], [f"{TORCH}+cpu", f"--extra-index-url={_INDEX}/cpu"], [TORCH]]
    # Blackwell cards, from 10.0, are newer than CUDA 12.6.
    is_new = all(d >= _LEAST_DRIVER and c >= _LEAST_CAPABILITY for d, c in found)
    is_new = is_new or any(capability >= 10 for _, capability in found)
    build, cupy = ("cu130", "cupy-cuda13x>=14") if is_new else ("cu126", "cupy-cuda12x>=14")
    if is_new and platform == "linux":
        return [[TORCH, cupy], [TORCH]]
    return [[f"{TORCH}+{build}", cupy, f"--extra-index-url={_INDEX}/{build}"], [TORCH]]


def main() -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet"]
    *preferred, last = choices(gpus(), sys.platform)
    for arguments in preferred:
        print("Trying", *arguments, flush=True)
        if not subprocess.run([*pip, *arguments], capture_output=True).returncode:
            return
    sys.exit(subprocess.run([*pip, *last]).returncode)


if __name__ == "__main__":
    main()
