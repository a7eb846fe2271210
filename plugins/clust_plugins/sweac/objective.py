"""One training step of SwEAC: the views, the three losses and the schedule."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from clust.nn.augment import as_images, random_colours, random_crop
from clust.nn.precision import mixed_precision
from clust.nn.state import in_batches
from clust.nn.training import Objective, Step
from clust_plugins.sweac import losses
from clust_plugins.sweac.network import Backbone
from clust_plugins.sweac.options import SweacOptions

_MILESTONES, _DECAY = (0.3, 0.6, 0.8), 0.4
_LONGEST_WARMUP = 500
_SETTLING_BATCHES = 50


class Swapping(Objective):
    """The backbone and the head, with the projector and prototypes that only training uses."""

    def __init__(
        self,
        backbone: Backbone,
        head: nn.Module,
        pixels: Tensor,
        options: SweacOptions,
        n_steps: int,
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.pixels, self.options = backbone, head, pixels, options
        width = backbone.width
        self.projector = nn.Sequential(
            nn.Linear(width, width), nn.Linear(width, options.projection)
        )
        self.prototypes = nn.Parameter(torch.randn(options.n_prototypes, options.projection))
        self.warmup = min(_LONGEST_WARMUP, n_steps // 10)
        self.autocast = mixed_precision(pixels.device.type, options.precision)
        self._waiting: list[tuple[Tensor, Tensor]] = []
        self._measure_colours()
        self.to(pixels.device)

    def start_epoch(self, step: Step) -> None:
        self._waiting.clear()

    def rate_factor(self, step: Step) -> float:
        passed = sum(step.epoch >= share * self.options.epochs for share in _MILESTONES)
        return _DECAY**passed * min(1, (step.index + 1) / max(self.warmup, 1))

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        swap, clustering = self.terms(rows, step)
        return swap + clustering

    def terms(self, rows: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        """L_swap, and L_clu + L_reg."""
        options = self.options
        views = self.views(as_images(self.pixels[rows]), step.generator)
        with self.autocast:
            # One pass for each view, as batch statistics must not tell a view about its twins.
            features = torch.stack([self.backbone(view) for view in views])
            projected = self.projector(features)
        self.prototypes.data.copy_(functional.normalize(self.prototypes.data))
        prototypes = self.prototypes.detach() if step.index < self.warmup else self.prototypes
        scores = functional.normalize(projected.float(), dim=2) @ prototypes.T
        swap = losses.swapped_prediction(
            scores,
            options.large_views,
            temperature=options.temperature,
            epsilon=options.epsilon,
            n_iters=options.sinkhorn_iters,
        )
        shares = (scores.detach() / options.temperature).softmax(dim=2)
        features = features.detach() if options.detach_head else features
        batch = self._head_batch(rows, features, shares)
        return swap, self._head_loss(*batch) if batch else swap.new_zeros(())

    def views(self, images: Tensor, generator: torch.Generator) -> list[Tensor]:
        """The large views, then the small ones. Each kind is made in one batch."""
        options, views = self.options, list[Tensor]()
        for count, scale, area in (
            (options.large_views, options.large_scale, (options.large_area, 1.0)),
            (
                options.small_views,
                options.small_scale,
                (options.small_area, 5 * options.small_area),
            ),
        ):
            if count:
                height, width = (max(2, round(scale * side)) for side in images.shape[2:])
                copies = torch.cat([images] * count)
                crops = random_crop(
                    copies, generator, size=(height, width), area=area, flip=options.flip
                )
                views += random_colours(
                    crops, generator, strength=options.jitter, chance=0.8, grey=options.grey
                ).chunk(count)
        return views

    @torch.no_grad()
    def settle(self, generator: torch.Generator) -> None:
        """Take the batch-norm statistics anew from whole images, having trained on crops."""
        # Shuffled, since a sorted folder would give batches of one class each.
        order = torch.randperm(len(self.pixels), generator=generator)
        size = min(self.options.batch_size, len(order))
        batches = order.split(size)[: min(_SETTLING_BATCHES, len(order) // size)]
        images = (as_images(self.pixels[rows]) for rows in batches)
        # It leaves the layers in the mode of the module that it is given.
        torch.optim.swa_utils.update_bn(images, nn.Sequential(self.backbone, self.head).eval())

    @torch.no_grad()
    def whole_images(self) -> tuple[Tensor, Tensor]:
        """For the head's images as they are: h, and the nearest prototype."""
        pixels = self.pixels[: self.options.head_items]
        features = in_batches(lambda batch: self.backbone(as_images(batch)), pixels)
        scores = self.projector(features) @ functional.normalize(self.prototypes).T
        return features, scores.argmax(dim=1)

    def _head_loss(self, features: Tensor, shares: Tensor) -> Tensor:
        with self.autocast:
            logits = torch.stack([self.head(view) for view in features]).float()
        return losses.information(logits, shares, self.options.gamma) + losses.logit_penalty(logits)

    def _head_batch(
        self, rows: Tensor, features: Tensor, shares: Tensor
    ) -> tuple[Tensor, Tensor] | None:
        """What the head learns from now. Chosen items wait until they fill a batch."""
        limit = self.options.head_items
        if limit is None or limit >= len(self.pixels):
            return features, shares
        self._waiting.append((features[:, rows < limit], shares[:, rows < limit]))
        # An epoch drops its last rows, so it may never bring all the chosen ones.
        if sum(part.shape[1] for part, _ in self._waiting) < min(len(rows), max(2, limit // 2)):
            return None
        features, shares = (torch.cat(parts, dim=1) for parts in zip(*self._waiting, strict=True))
        self._waiting.clear()
        return features, shares

    def _measure_colours(self) -> None:
        levels = torch.arange(256, dtype=torch.float64) / 255
        for channel, values in enumerate(self.pixels.unbind(dim=3)):
            shares = values.flatten().bincount(minlength=256).cpu().double() / values.numel()
            mean = shares @ levels
            self.backbone.mean[channel] = mean
            self.backbone.deviation[channel] = (
                (shares @ (levels - mean) ** 2).sqrt().clamp(min=1e-3)
            )
