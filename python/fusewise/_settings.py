"""The limits and statistics of the caches and the memory pool."""

from typing import NamedTuple

from . import _native
from ._kernel import attach_labels, compile_cached


class CacheLimits(NamedTuple):
    """Limits on plans (one for each formula and set of layouts), compiled loop nests, and freed memory."""

    plans: int
    kernels: int
    pool_bytes: int


class Statistics(NamedTuple):
    """The current cache sizes, and the number of loop nests compiled since process start."""

    plans: int
    kernels: int
    pool_bytes: int
    compilations: int


def cache_limits() -> CacheLimits:
    """Returns the capacities of the caches and the memory pool."""
    limits = _native.cache_limits()
    return CacheLimits(plans=limits.plans, kernels=limits.kernels, pool_bytes=limits.pool_bytes)


def set_cache_limits(
    *, plans: int | None = None, kernels: int | None = None, pool_bytes: int | None = None
) -> None:
    """Sets each limit that is not None."""
    limits = _native.cache_limits()
    if plans is not None:
        limits.plans = plans
    if kernels is not None:
        limits.kernels = kernels
    if pool_bytes is not None:
        limits.pool_bytes = pool_bytes
    _native.set_cache_limits(limits)


def release_caches() -> None:
    """Empties the caches and the pool. Running calls retain the entries that they use."""
    compile_cached.cache_clear()
    attach_labels.cache_clear()
    _native.release_caches()


def statistics() -> Statistics:
    """Returns the current sizes of the caches and the memory pool."""
    counts = _native.statistics()
    return Statistics(
        plans=counts.plans,
        kernels=counts.kernels,
        pool_bytes=counts.pool_bytes,
        compilations=counts.compilations,
    )
