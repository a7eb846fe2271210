"""``clust doctor``"""

import typer


def doctor() -> None:
    """Show what runs on this machine, and how to get what is missing."""
    from clust.api.registry import installed, missing_requirements
    from clust.errors import InputError
    from clust.io.cache_store import cache_folder
    from clust.io.run import installed_versions
    from clust.kernels import describe_backends
    from clust.kernels.device import resolve_device
    from clust.threads import thread_count

    def line(title: str, text: object) -> None:
        typer.echo(f"{title:<20}{text}")

    report, registry = describe_backends(), installed()
    for name, version in installed_versions().items():
        line(name, version)
    line("device", resolve_device("auto", lambda fault: line("fault", fault)))
    line("threads", thread_count())
    line("vector instructions", report.cpu_level or "none, as the C++ extension is missing")
    line("embedding cache", cache_folder())
    typer.secho("\nKernels, each checked against its reference", bold=True)
    for kernel in report.kernels:
        language = f" ({kernel.language})" if kernel.on_cpu == "cpu" else ", which is slow"
        gpu = f"; for GPU tensors, {kernel.on_gpu}" if kernel.on_gpu else ""
        line(kernel.name, f"{kernel.on_cpu}{language}{gpu}")
    for fault in report.faults:
        line("fault", fault)
    for need, remedy in report.missing.items():
        line(f"no {need}", remedy)
    typer.secho("\nPlugins", bold=True)
    line("loaded", ", ".join(registry.plugins))
    line("kinds of input", ", ".join(kind.kind for kind in registry.input_kinds()))
    for fault in (*registry.faults, *missing_requirements()):
        line("fault", fault)
    for entry in registry:
        try:
            registry.load(entry.kind, entry.descriptor.name)
        except InputError as error:
            line("fault", error)
