"""Our optimizers beside NiaPy's and SciPy's on standard test functions, at equal budgets."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.optimize import differential_evolution

from clust import Context, Float, SearchSpace
from clust_bench.measure import Measurement, Quality, Settings, measure

Function = Callable[[np.ndarray], np.ndarray]

#: The paper's nine axes, with its 8 bats for 30 generations after the first.
_AXES, _POPULATION, _GENERATIONS = 9, 8, 30
_BUDGET = _POPULATION * (_GENERATIONS + 1)


def _sphere(x: np.ndarray) -> np.ndarray:
    return (x**2).sum(axis=-1)


def _rosenbrock(x: np.ndarray) -> np.ndarray:
    x = 4.096 * x + 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(axis=-1)


def _rastrigin(x: np.ndarray) -> np.ndarray:
    x = 10.24 * x
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=-1)


def _ackley(x: np.ndarray) -> np.ndarray:
    x = 65.536 * x
    ripple = np.exp(np.cos(2 * np.pi * x).mean(axis=-1))
    return 20 + np.exp(1) - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=-1))) - ripple


def _ours(name: str, function: Function, seed: int, **options: int) -> None:
    optimizer = Context().build("optimizer", name, population=_POPULATION, **options)
    space = SearchSpace({str(axis): Float(0, 1) for axis in range(_AXES)})
    proposals = optimizer.propose(space, np.random.default_rng(seed))
    points = next(proposals)
    with suppress(StopIteration):
        while True:
            points = proposals.send(-function(points))


def _scipy(function: Function, seed: int) -> None:
    from scipy.stats.qmc import LatinHypercube

    start = LatinHypercube(_AXES, seed=seed).random(_POPULATION)
    limits = {"maxiter": _GENERATIONS, "tol": 0, "polish": False}
    differential_evolution(function, [(0, 1)] * _AXES, init=start, seed=seed, **limits)


def _niapy(algorithm: str, function: Function, seed: int) -> None:
    from niapy.algorithms import basic
    from niapy.problems import Problem
    from niapy.task import Task

    class Cube(Problem):
        def _evaluate(self, x: np.ndarray) -> float:
            return float(function(x))

    task = Task(Cube(_AXES, 0, 1), max_evals=_BUDGET)
    getattr(basic, algorithm)(population_size=_POPULATION, seed=seed).run(task)


_CONTENDERS: dict[str, Callable[[Function, int], None]] = {
    "bat": partial(_ours, "bat", generations=_GENERATIONS, patience=_GENERATIONS),
    "de": partial(_ours, "de", generations=_GENERATIONS),
    "bat+de": partial(_ours, "bat+de", generations=15, patience=15, de_generations=15),
    "random": partial(_ours, "random", generations=_GENERATIONS + 1),
    "NiaPy bat": partial(_niapy, "BatAlgorithm"),
    "NiaPy DE": partial(_niapy, "DifferentialEvolution"),
    "SciPy DE": _scipy,
}


def _best(search: Callable[[Function, int], None], function: Function, seed: int) -> float:
    """The least value within the budget, with the optimum moved off the cube's centre."""
    optimum, values = np.random.default_rng([1, seed]).uniform(0.2, 0.8, _AXES), list[float]()

    def recorded(points: np.ndarray) -> np.ndarray:
        found = function(points - optimum)
        values.extend(np.atleast_1d(found))
        return found

    search(recorded, seed)
    return min(values[:_BUDGET])


def run(settings: Settings) -> Iterator[Measurement]:
    seeds = range(5 if settings.quick else 50)

    def medians(search: Callable[[Function, int], None]) -> Quality:
        return {
            function.__name__[1:]: float(np.median([_best(search, function, s) for s in seeds]))
            for function in (_sphere, _rosenbrock, _rastrigin, _ackley)
        }

    for name, search in _CONTENDERS.items():
        yield measure(
            f"Median error after {_BUDGET} evaluations",
            name,
            partial(medians, search),
            lambda quality: quality,
            peer=" " in name,
            needs=["niapy"] * name.startswith("NiaPy"),
            budget=0,
        )
