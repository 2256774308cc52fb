"""A pytest plugin that puts fastaeg's classes in scikit-learn's place before its tests are collected."""

import numpy as np
import pytest
import sklearn.decomposition
import sklearn.mixture

import fastaeg.decomposition
import fastaeg.mixture

sklearn.mixture.GaussianMixture = fastaeg.mixture.GaussianMixture
sklearn.decomposition.NMF = fastaeg.decomposition.NMF
sklearn.decomposition.non_negative_factorization = fastaeg.decomposition.non_negative_factorization

# Each must fail, so the list cannot go stale.
DIFFERENCES = {
    "test_nmf_negative_beta_loss[": "Zeros are accepted under the Itakura-Saito loss.",
}


def pytest_collection_modifyitems(items):
    for item in items:
        replaced = getattr(item.module, "GaussianMixture", None) or item.module.NMF
        assert replaced.__module__.startswith("fastaeg")
        for name, reason in DIFFERENCES.items():
            if item.name.startswith(name):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
        if item.name == "test_fitted_precision_covariance_concistency[float32-tied]":
            reason = "scikit-learn's own code runs, and on some CPUs misses its own float32 tolerance."
            item.add_marker(pytest.mark.xfail(reason=reason, strict=False))


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param
