"""A `fit` method that advertises `sample_weight` only under the settings that support it."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class _Weighted:
    def __init__(self, method: Callable[..., Any], supported: Callable[[Any], bool]) -> None:
        @functools.wraps(method)
        def unweighted(*args: Any, **kwargs: Any) -> Any:
            return method(*args, **kwargs)

        signature = inspect.signature(method)
        kept = [parameter for name, parameter in signature.parameters.items() if name != "sample_weight"]
        vars(unweighted)["__signature__"] = signature.replace(parameters=kept)
        self.method, self.unweighted, self.supported = method, unweighted, supported

    def __get__(self, instance: Any, owner: type | None = None) -> Callable[..., Any]:
        if instance is None:
            return self.method
        return MethodType(self.method if self.supported(instance) else self.unweighted, instance)


def weighted_if(supported: Callable[[Any], bool]) -> Callable[[Method], Method]:
    """Hide `sample_weight` from the signature, which scikit-learn reads to decide whether to pass weights."""

    def decorate(method: Method) -> Method:
        return cast(Method, _Weighted(method, supported))

    return decorate
