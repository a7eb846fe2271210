"""A lock on a file that a killed job does not keep."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
#: Its holder renews a lease three times as often.
LEASE_SECONDS = 20.0


@contextmanager
def locked(path: Path, wait: float = 0) -> Iterator[None]:
    """Raises `filelock.Timeout` if a live job still has it after `wait` seconds."""
    with ExitStack() as stack:
        try:
            lock = filelock.FileLock(path, fallback_to_soft=False)
            stack.enter_context(lock.acquire(timeout=wait))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            # Some network file systems have no locks. There only time tells that a holder on
            # another machine has died.
            lease = filelock.SoftFileLease(f"{path}.lease", lease_duration=LEASE_SECONDS)
            stack.enter_context(lease.acquire(timeout=max(wait, 1.5 * LEASE_SECONDS)))
        yield
