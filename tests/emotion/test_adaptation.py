import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from fastaeg import AEG, Ratings, archive
from fastaeg.errors import InputError
from fastaeg.kernels import adaptation
from fastaeg.solvers.listeners import Strengths

OPTIONS = [{"method": name} for name in ("auto", "map", "mllr", "maplr")]
OPTIONS.append({"method": "map", "covariances": True, "relevance": 2})
each_method = pytest.mark.parametrize("options", OPTIONS, ids=str)
ANCHORS = np.array([(x, y) for x in (-0.6, 0, 0.6) for y in (-0.6, 0, 0.6)])


@pytest.fixture(scope="module")
def world():
    """Clips of 8 styles, each spread over 9 anchors: a model, theta, and each clip's style."""
    rng = np.random.default_rng(0)
    style, centres = np.arange(800) % 8, rng.uniform(-0.4, 0.4, (800, 2))
    near = np.exp(-np.square(centres[:, None] - ANCHORS).sum(axis=2) / 0.15)
    theta = ((np.eye(8)[style] + 0.005)[:, :, None] * near[:, None]).reshape(800, 72)
    theta /= theta.sum(axis=1, keepdims=True)
    ratings = (centres.repeat(5, 0) + rng.normal(0, 0.3, (4000, 2))).clip(-1, 1)
    return AEG(n_iter=5).fit(theta, ratings, np.arange(4000) // 5), theta, style


def assert_same(a, b):
    assert_allclose(a.components(), b.components(), atol=1e-9)


def test_map_follows_the_paper(world, rng):
    aeg, theta, ratings = world[0], world[1][:20], rng.uniform(-1, 1, (20, 2))
    posterior = theta.T * [
        multivariate_normal(*g).pdf(ratings) for g in zip(aeg.means_, aeg.covariances_, strict=True)
    ]
    posterior /= posterior.sum(axis=0)
    mass = posterior.sum(axis=1, keepdims=True)
    alpha = mass / (mass + 0.1)
    means = alpha * (posterior @ ratings) / mass + (1 - alpha) * aeg.means_
    personal = aeg.adapt(theta, ratings, "map")
    assert_allclose(personal.means_, means, atol=1e-9)
    assert_allclose(personal.covariances_, aeg.covariances_)

    def outer(x):
        return np.einsum("ni,nj->nij", x, x).reshape(-1, 4)

    second = alpha * (posterior @ outer(ratings)) / mass
    second += (1 - alpha) * (aeg.covariances_.reshape(-1, 4) + outer(aeg.means_))
    both = aeg.adapt(theta, ratings, "map", relevance=0.1, covariances=True)
    assert_allclose(both.covariances_.reshape(-1, 4), second - outer(means), atol=1e-9)


def test_mllr_recovers_an_affine_map_and_maplr_stops_short(world):
    aeg = world[0]
    heard = aeg.means_ @ [[0.7, 0.2], [-0.1, 0.5]] + [0.1, -0.2]
    assert_allclose(aeg.adapt(np.eye(72)[:9], heard[:9], "mllr").means_, heard, atol=1e-3)
    gap = abs(aeg.adapt(np.eye(72)[:9], heard[:9], "maplr").means_ - heard).mean()
    assert 0.01 < gap < abs(aeg.means_ - heard).mean()


@each_method
def test_ratings_can_arrive_change_and_leave_one_at_a_time(world, rng, options, tmp_path):
    aeg, theta, ratings = world[0], world[1][:6], rng.uniform(-1, 1, (6, 2))
    before, personal = aeg.components(), aeg.adapt([], [], **options)
    assert_same(personal, aeg)
    for row, rating in zip(theta, ratings, strict=True):
        archive.write(tmp_path / "model", "aeg", personal.adapt(row, rating, **options).state())
        with archive.reading(tmp_path / "model", "aeg") as state:
            personal = AEG.from_state(state, 72)
    assert_same(personal, aeg.adapt(theta, ratings, **options))
    assert_same(personal.revise(0, None), aeg.adapt(theta[1:], ratings[1:], **options))
    assert_same(personal.revise(-1, [0, 0]), aeg.adapt(theta, [*ratings[:-1], [0, 0]], **options))
    for _ in range(6):
        personal = personal.revise(0, None)
    assert_same(personal, aeg)
    assert (aeg.components() == before).all()


@each_method
@pytest.mark.parametrize("n", [1, 2, 300])
def test_degenerate_ratings_give_a_valid_model(world, options, n):
    aeg, theta, _ = world
    for ratings in (np.ones((n, 2)), np.linspace([-1, -1], [1, 1], n), np.resize([1, 1, -1, -1], (n, 2))):
        for rows in (theta[:n], theta[[0] * n], np.eye(72)[[0] * n]):
            personal = aeg.adapt(rows, ratings, **options)
            assert abs(personal.means_).max() <= 3
            assert np.linalg.eigvalsh(personal.covariances_).min() > 0.002


def test_a_shifted_listener_is_learned_and_their_spread_shrinks(world, rng):
    aeg, theta, _ = world
    general, spread = aeg.predict(theta)
    heard = general + np.array([0.3, -0.2])
    means, covariances = aeg.adapt(theta[:20], heard[:20] + rng.normal(0, 0.1, (20, 2))).predict(theta)
    assert np.linalg.norm(means - heard, axis=1).mean() < 0.07
    assert (np.linalg.det(covariances) < np.linalg.det(spread) / 2).all()
    erratic = aeg.adapt(theta[:20], rng.choice([-0.9, 0.9], (20, 2))).predict(theta)[1]
    assert (np.linalg.det(erratic) > np.linalg.det(spread)).all()


def test_one_style_is_learned_without_dragging_the_others(world, rng):
    aeg, theta, style = world
    general, odd = aeg.predict(theta)[0], style == 2
    heard = general + odd[:, None] * [-0.5, 0.4]
    means = aeg.adapt(theta[:20], (heard[:20] + rng.normal(0, 0.1, (20, 2))).clip(-1, 1)).predict(theta)[0]
    errors = np.linalg.norm(means - heard, axis=1)
    assert errors[odd].mean() < 0.25
    assert errors[~odd].mean() < 0.08


def test_many_ratings_are_compressed_exactly(world, rng):
    aeg, theta, ratings = world[0], world[1][:150], rng.uniform(-1, 1, (150, 2))
    prior = aeg.listener_prior_
    settings = prior.basis, prior.hypotheses, *prior.strengths[4:], 0.05**2
    direct, _ = adaptation.regress(theta, ratings, 150, aeg.components(), *settings)
    assert_allclose(aeg.adapt(theta, ratings).components(), direct, atol=1e-9)


@pytest.mark.parametrize("offset_sd", [0.05, 0.3])
def test_the_prior_is_learned_from_named_listeners(world, rng, offset_sd):
    aeg, theta, _ = world
    who, clips = np.arange(1200) // 20, rng.integers(0, 800, 1200)
    values = (
        aeg.predict(theta)[0][clips] + rng.normal(0, offset_sd, (60, 2))[who] + rng.normal(0, 0.2, (1200, 2))
    )
    ratings = Ratings.from_points(values.clip(-1, 1), clips, clips=map(str, range(800)), listeners=who)
    learned = AEG(n_iter=5).fit(theta, ratings).listener_prior_.strengths
    assert 0.3 < learned.offset / (offset_sd / 0.2) ** 2 < 2
    assert aeg.listener_prior_.strengths == Strengths()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ratings": [[0, 0], [0, 7]]}, r"-1..1, but row 1 is \[0.0, 7.0\]"),
        ({"ratings": [[0, np.nan], [0, 0]]}, "row 0.*nan"),
        ({"ratings": [[0, 0]]}, "1 and 2"),
        ({"ratings": []}, "0 and 2"),
        ({"ratings": "sad"}, "numbers"),
        ({"theta": np.eye(2)}, "shape"),
        ({"theta": np.ones((2, 72))}, "sum to 1"),
        ({"method": "best"}, "method"),
        ({"method": "map", "relevance": -1}, "relevance"),
        ({"relevance": 3}, "not of 'auto'"),
        ({"covariances": True}, "not of 'auto'"),
    ],
)
def test_bad_input_is_named(world, change, message):
    with pytest.raises(InputError, match=message):
        world[0].adapt(**{"theta": world[1][:2], "ratings": np.zeros((2, 2))} | change)


def test_only_a_stored_rating_can_be_revised(world):
    with pytest.raises(InputError, match="no rating 1"):
        world[0].adapt(world[1][0], [0, 0]).revise(1, None)


@pytest.mark.parametrize(("k", "concentration"), [(1, 1), (16, 0.001), (16, 50), (1024, 0.001), (1024, 5)])
def test_a_shift_is_learned_at_any_size_and_sharpness_of_theta(rng, k, concentration):
    theta = rng.dirichlet(np.full(k, concentration), 200)
    aeg = AEG(n_iter=3).fit(theta, rng.normal(0, 0.25, (1000, 2)).clip(-1, 1), np.arange(1000) // 5)
    heard = aeg.predict(theta)[0] + 0.3
    personal = AEG.from_state(aeg.adapt(theta[:20], heard[:20] + rng.normal(0, 0.1, (20, 2))).state(), k)
    assert abs(personal.predict(theta)[0] - heard).mean() < 0.07
