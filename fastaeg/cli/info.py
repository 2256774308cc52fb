"""`fastaeg info`."""

import platform

import fastaeg
from fastaeg.cli.options import ModelOption
from fastaeg.cli.study import Kind, KindOption
from fastaeg.cli.terminal import printable

_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "av", "soxr")


def info(model: ModelOption = "default", kind: KindOption = Kind.emotion) -> None:
    """Show the versions, the CPU path and a model's card."""
    from importlib.metadata import version

    from fastaeg.kernels import cache, target
    from fastaeg.parallel import get_num_threads

    facts = {
        "fastaeg": fastaeg.__version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "libraries": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
        "cpu": f"{target.CPU_NAME}, {8 * target.VECTOR_BYTES}-bit vectors",
        "threads": get_num_threads(),
        "kernel cache": cache.cache_folder(),
        "model": model,
        **(_classifier_facts if kind is Kind.classifier else _model_facts)(model),
    }
    for name, value in facts.items():
        print(printable(f"{name:<16}{value}"))


def _model_facts(model: str) -> dict[str, object]:
    from fastaeg.emotion.model import load_model

    loaded = load_model(model)
    inputs = loaded.encoder_.inputs.state().settings
    inputs |= {"columns": len(inputs["columns"])} if "columns" in inputs else {}
    return {
        "encoder": f"{loaded.encoder}, on {', '.join(f'{name} {value}' for name, value in inputs.items())}",
        "latent classes": loaded.encoder_.n_components,
        **loaded.card,
    }


def _classifier_facts(model: str) -> dict[str, object]:
    from fastaeg.emotion.classifier import load_classifier

    loaded = load_classifier(model)
    return {"classes": ", ".join(map(str, loaded.classes_)), "system": loaded.system, **loaded.card}
