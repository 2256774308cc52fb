import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from fastaeg import AEG, Ratings
from fastaeg.emotion.aeg import annotation_prior
from fastaeg.errors import InputError
from fastaeg.reference import gaussians as twin

CENTRES = np.array([[0.5, 0.5], [-0.5, 0.4], [-0.4, -0.5], [0.5, -0.4]])


def study(rng, clips=200, each=12, sd=0.15):
    theta = rng.dirichlet(np.full(4, 0.3), clips)
    index = np.arange(clips).repeat(each)
    classes = (rng.random((len(index), 1)) > theta[index].cumsum(axis=1)).sum(axis=1).clip(max=3)
    return theta, (CENTRES[classes] + rng.normal(0, sd, (len(index), 2))).clip(-1, 1), index


@pytest.mark.parametrize("prior", [False, True])
def test_the_generating_gaussians_are_recovered(rng, prior):
    aeg = AEG(annotation_prior=prior).fit(*study(rng))
    assert_allclose(aeg.means_, CENTRES, atol=0.05)
    assert_allclose(np.sqrt(aeg.covariances_[:, [0, 1], [0, 1]]), 0.15, atol=0.025)


def test_plain_em_never_loses_likelihood(rng):
    theta, ratings, index = study(rng, 40)
    fits = [
        AEG(annotation_prior=False, relevance=0, n_iter=n).fit(theta, ratings, index) for n in range(1, 12)
    ]
    assert (np.diff([fit.score_samples(theta[index], ratings).sum() for fit in fits]) > 0).all()


def test_the_default_does_not_overfit_noise(rng):
    theta, ratings = rng.dirichlet(np.full(64, 0.1), 120), rng.normal(0, 0.3, (120, 2)).clip(-1, 1)
    default, converged = (aeg.fit(theta[:60], ratings[:60]) for aeg in (AEG(), AEG(n_iter=200, relevance=0)))
    constant = (
        multivariate_normal(ratings[:60].mean(axis=0), np.cov(ratings[:60].T)).logpdf(ratings[60:]).mean()
    )
    held_out = [aeg.score_samples(theta[60:], ratings[60:]).mean() for aeg in (default, converged)]
    assert held_out[0] > constant - 0.15 > held_out[1]


def test_means_and_sds_teach_what_the_ratings_do(rng):
    theta = rng.dirichlet(np.full(4, 0.3), 100)
    ratings = (theta @ CENTRES)[:, None] + rng.normal(0, 0.1, (100, 10, 2))
    individual = AEG(n_iter=5).fit(theta, ratings.reshape(-1, 2), np.arange(100).repeat(10))
    summary = AEG(n_iter=5).fit(theta, Ratings.from_moments(ratings.mean(axis=1), ratings.std(axis=1)))
    for ours, theirs in zip(summary.predict(theta), individual.predict(theta), strict=True):
        assert_allclose(ours, theirs, atol=0.04)


def test_prediction_has_the_moments_of_the_mixture(rng):
    theta, ratings, index = study(rng, 30)
    aeg = AEG().fit(theta, ratings, index)
    means, covariances = aeg.predict(theta)
    gaps = aeg.means_ - means[:, None]
    assert_allclose(means, theta @ aeg.means_)
    assert_allclose(
        covariances, np.einsum("ck,ckij->cij", theta, aeg.covariances_ + gaps[..., None] * gaps[:, :, None])
    )
    assert_allclose(
        aeg.score_samples(theta[0], ratings), twin.scores(ratings, 0 * index, theta, aeg.components())
    )


def test_lone_and_unanimous_clips_do_not_dominate_the_prior(rng):
    values = np.vstack([rng.normal(0, 0.3, (500, 2)).clip(-1, 1), np.full((10, 2), 0.5), [[-0.9, 0.1]]])
    prior = annotation_prior(Ratings.from_points(values, np.arange(511) // 10))
    assert prior.sum() == pytest.approx(1)
    assert prior[500:].max() < 4.5 * prior[:500].mean()
    distances = np.linalg.norm(values[:10] - values[:10].mean(axis=0), axis=1)
    assert prior[distances.argmin()] > prior[distances.argmax()]


@pytest.mark.parametrize("ratings", [[[0.2, 0.2]], [[0.2, 0.2]] * 6, [[x, x] for x in np.linspace(-1, 1, 6)]])
def test_degenerate_studies_give_valid_gaussians(ratings):
    theta = np.eye(3)[np.arange(len(ratings)) % 2]
    assert np.linalg.eigvalsh(AEG().fit(theta, ratings).covariances_).min() > 2e-3


@pytest.mark.parametrize(
    ("theta", "ratings", "index", "message"),
    [
        ([[0.5, 0.2]], [[0, 0]], None, "sum to 1, but row 0"),
        ([[1, 0], [np.nan, 1]], [[0, 0]] * 2, None, "row 1"),
        ([[1, 0]], [[0, 5]], None, "-1..1, but row 0"),
        ([[1, 0]], [[0, 0]] * 2, None, "2 clips, but theta has 1"),
        ([[1, 0]], [[0, 0]] * 2, [0, 1], "clip_index must lie in 0..0"),
    ],
)
def test_bad_input_is_named(theta, ratings, index, message):
    with pytest.raises(InputError, match=message):
        AEG().fit(theta, ratings, index)
