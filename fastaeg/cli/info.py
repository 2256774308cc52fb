"""`fastaeg info`."""

import platform

import fastaeg
from fastaeg.cli.options import ModelOption
from fastaeg.cli.terminal import printable

_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "av", "soxr")


def info(model: ModelOption = "default") -> None:
    """Show the versions, the CPU path and a model's card."""
    from importlib.metadata import version

    from fastaeg.emotion.model import load_model
    from fastaeg.kernels import cache, target
    from fastaeg.parallel import get_num_threads

    loaded = load_model(model)
    inputs = loaded.encoder_.inputs.state().settings
    facts = {
        "fastaeg": fastaeg.__version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "libraries": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
        "cpu": f"{target.CPU_NAME}, {8 * target.VECTOR_BYTES}-bit vectors",
        "threads": get_num_threads(),
        "kernel cache": cache.cache_folder(),
        "model": model,
        "encoder": f"{loaded.encoder}, on {', '.join(f'{name} {value}' for name, value in inputs.items())}",
        "latent classes": loaded.encoder_.n_components,
        **loaded.card,
    }
    for name, value in facts.items():
        print(printable(f"{name:<16}{value}"))
