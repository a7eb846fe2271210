"""The mini-batch training loop: seeded, with progress, and able to resume."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from clust.api.context import Context
from clust.errors import InputError
from clust.nn.precision import exact_convolutions
from clust.nn.seeding import torch_generator
from clust.runtime.checkpoints import Checkpoints, code_marks
from clust.threads import torch_threads

#: Between checkpoints; a training that is shorter writes none.
SAVE_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How long to train, and Adam's settings."""

    epochs: int
    batch_size: int
    learning_rate: float
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    #: Leave out each epoch's last batch if it is short, unless it is the only one.
    drop_last: bool = False

    def steps_per_epoch(self, n_items: int) -> int:
        whole, rest = divmod(n_items, self.batch_size)
        return max(1, whole + (rest > 0 and not self.drop_last))


@dataclass(frozen=True)
class Step:
    """Where the training stands; both counts start at 0."""

    epoch: int
    index: int
    #: On the training's device. Draw all randomness from it.
    generator: torch.Generator


class Objective(nn.Module):
    """A network with its data and its loss.

    A checkpoint holds the `state_dict`. So whatever must outlast an epoch is a parameter or a
    buffer of a fixed shape, and the data is a plain attribute.
    """

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        """The loss of the items at these positions. A parameter that it leaves out stays put."""
        raise NotImplementedError

    def start_epoch(self, step: Step) -> None:
        """Called in evaluation mode and without gradients, as for new pseudo-labels."""

    def is_finished(self) -> bool:
        """Asked after `start_epoch`; true ends the training early."""
        return False

    def rate_factor(self, step: Step) -> float:
        """The learning rate's schedule."""
        return 1.0


class _Adam:
    """Torch's fused step, without the optimizer class, whose first use imports the compiler."""

    def __init__(self, module: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        self._slots = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in module.parameters()
            if p.requires_grad
        ]

    def state(self) -> dict[str, Tensor]:
        moments = (tensor for slot in self._slots for tensor in slot[1:])
        return {f"adam:{at}": tensor for at, tensor in enumerate(moments)}

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        reached = [slot for slot in self._slots if slot[0].grad is not None]
        parameters, means, squares, counts = map(list, zip(*reached, strict=True))
        adam(
            *(parameters, [p.grad for p in parameters], means, squares, [], counts),
            fused=True,
            lr=self._recipe.learning_rate * rate_factor,
            beta1=self._recipe.betas[0],
            beta2=self._recipe.betas[1],
            weight_decay=self._recipe.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None


def train(
    objective: Objective,
    n_items: int,
    recipe: Recipe,
    context: Context,
    *,
    name: str,
    identity: Sequence[Any],
    threads: int = 1,
) -> np.ndarray:
    """Minimise `objective` with Adam over shuffled batches, and leave it set to evaluate.

    Each epoch has its own generator, so a run that resumes ends with the bits of one that never
    stopped.

    Parameters
    ----------
    objective : Objective
        Already on `context.device`.
    name : str
        The component's name, for the progress bar and for messages.
    identity : sequence of arrays and plain values
        The data and the options. A checkpoint is used only if these and the context match.
    threads : int
        Torch's threads. With more than 1, the result depends on their number.

    Returns
    -------
    array of shape (epochs run,)
        The mean loss of each.
    """
    optimizer, per_epoch = _Adam(objective, recipe), recipe.steps_per_epoch(n_items)
    shared = context.seed, context.device, context.requested_clusters, context.settings
    checkpoints = Checkpoints(
        context.workspace, lambda: [*shared, code_marks([objective]), recipe, *identity]
    )
    losses = torch.full((recipe.epochs,), torch.nan)

    def state() -> dict[str, Tensor]:
        return {**objective.state_dict(), **optimizer.state(), "train:losses": losses}

    done, saved_at = 0, time.monotonic()
    if saved := checkpoints.load([name]):
        for key, tensor in state().items():
            tensor.copy_(torch.from_numpy(saved[key]))
        done = int(losses.isfinite().sum())
        context.note(f"{name} went on from its checkpoint after epoch {done}.")
    progress = context.progress.task(f"Training {name}", recipe.epochs * per_epoch)
    with torch_threads(threads), torch.enable_grad(), exact_convolutions(), progress as advance:
        advance(done * per_epoch)
        for epoch in range(done, recipe.epochs):
            generator = torch_generator(context.seed, epoch, device=context.device)
            with torch.no_grad():
                objective.eval().start_epoch(Step(epoch, epoch * per_epoch, generator))
            if objective.is_finished():
                break
            objective.train()
            order = torch.randperm(n_items, generator=generator, device=context.device)
            total = torch.zeros((), device=context.device)
            for at, rows in enumerate(order.split(recipe.batch_size)[:per_epoch]):
                step = Step(epoch, epoch * per_epoch + at, generator)
                loss = objective.loss(rows, step)
                loss.backward()
                optimizer.step(objective.rate_factor(step))
                total += loss.detach()
                advance(1)
            losses[epoch] = total.item() / per_epoch
            if not losses[epoch].isfinite():
                raise InputError(
                    f"The training of {name} diverged in epoch {epoch + 1}. "
                    f"Lower {name}.learning_rate."
                )
            if time.monotonic() - saved_at >= SAVE_SECONDS:
                arrays = {key: tensor.numpy(force=True) for key, tensor in state().items()}
                checkpoints.save([name], arrays, math.inf)
                saved_at = time.monotonic()
    objective.eval()
    return losses[losses.isfinite()].numpy()
