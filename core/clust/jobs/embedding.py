"""The job that only encodes. It imports nothing of the fit, so that it starts quickly."""

from clust.api.messages import Message
from clust.engine.config import Config
from clust.engine.plan import plan_encoder
from clust.inputs.dataset import Dataset
from clust.jobs.encoding import Encoded
from clust.jobs.job import Job


def embed(job: Job, dataset: Dataset, config: Config) -> tuple[Encoded, list[Message]]:
    dataset.items.check()
    config, kind = job.suited(config, dataset.items), dataset.items.kind
    plan = plan_encoder(config, kind, job.registry)
    if len(plan.encoders) > 1 and not config.encoders_of(kind):
        # Views are joined anew for each input, and so could not be compared with another file's.
        config = Config(encoder=plan.encoders[0].name).over(config)
        plan = plan_encoder(config, kind, job.registry)
    if plan.encoder.component.with_head():  # Whether that is trained depends on the later stages.
        plan, _ = job.plan(dataset, config)
    context = job.context(plan.config, plan.config.device, dataset.items)
    plan.check_encoder(context)
    with job.working(plan, context, plan.config.threads):
        encoded = job.encode(dataset, plan, context, fit=True)
    return encoded, encoded.told(context.journal.messages)
